# Python 3.15 has lazy imports, so a run loads only the parts of the SDKs that it uses. See `speed_up_imports`.
FROM python:3.15-slim-trixie

COPY . /src

# Unless a workflow uses a release, every run waits for this build. To save time, git is installed in the background
# while pip runs, and `wait` fails the build if that failed. The base image discards apt's package cache, so `update`
# does not generate one.
#
# `preload` compiles bytecode only for the modules that a run imports, including those of the standard library, which
# the base image ships uncompiled. Compiling every file would add seconds to each build.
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
