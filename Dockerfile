# 3.15 can import lazily, which spares each run much of the SDKs: see reviewer/startup.py.
FROM python:3.15-slim-trixie

COPY . /src

# Unless a workflow names a release, every run waits for this build. So git is installed in the background, beside the
# Python packages, and `wait` fails the build if that failed. The base keeps no package cache, so `update` need not
# make one.
#
# `preload` writes bytecode for just what a run loads, the standard library included, which the base ships without.
# Compiling every file instead would cost each build seconds.
RUN set -e; \
    (apt-get update -o pkgCacheFile::Generate=false \
        && apt-get install -y --no-install-recommends git \
        && rm -rf /var/lib/apt/lists/*) & \
    export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore; \
    pip install --no-compile --require-hashes --no-deps -r /src/requirements/action.txt; \
    pip install --no-deps --no-build-isolation /src; \
    python -I -m reviewer.action.preload; \
    wait $!

ENTRYPOINT ["codex-review", "action"]
