FROM python:3.13-slim-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

ARG PIP_NO_CACHE_DIR=1
ARG PIP_DISABLE_PIP_VERSION_CHECK=1
ARG PIP_ROOT_USER_ACTION=ignore

COPY requirements/action.txt /src/requirements.txt
RUN pip install --no-compile --require-hashes --no-deps -r /src/requirements.txt

COPY pyproject.toml README.md /src/
COPY reviewer /src/reviewer
RUN pip install --no-deps --no-build-isolation /src

# Importing writes bytecode for just what a run loads, the standard library included, which the base ships without.
# Compiling every file instead would cost each build seconds.
RUN python -I -c "import reviewer.action.job, reviewer.engines.chat, reviewer.engines.responses, \
httpcore2, genai_prices.data"

ENTRYPOINT ["codex-review", "action"]
