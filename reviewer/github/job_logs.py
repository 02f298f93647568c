"""Reads the logs of the CI jobs that failed on a pull request's head commit."""

import functools
import re
from collections import deque
from typing import NamedTuple

import requests

from reviewer.github.checks import read_merge_readiness
from reviewer.github.client import REQUEST_SECONDS
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.support.mask import mask
from reviewer.support.network import ca_bundle_path
from reviewer.support.process import in_background
from reviewer.support.text import printable

_MAX_JOBS = 10
_MAX_LOG_CHARACTERS = 8_000
_CHUNK_BYTES = 65_536
_KEPT_CHUNKS = 16  # far more than is returned, because a secret that is cut in two is not recognised
_TIMESTAMP_OR_COLOUR = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*m", re.MULTILINE)
_THROUGH_LAST_ERROR = re.compile(r".*##\[error\][^\n]*", re.DOTALL)


class FailedJob(NamedTuple):
    """Holds the name of a failed job and the end of its log, with secrets masked."""

    name: str
    log: str


def read_failed_jobs(api: PullApi) -> list[FailedJob]:
    """Returns the jobs whose latest run on the head commit failed. Commit statuses are not jobs, and are left out."""
    job_ids = list(read_merge_readiness(api).failed_job_ids.items())[:_MAX_JOBS]
    downloads = {}
    for name, job_id in job_ids:
        downloads[name] = in_background(functools.partial(_read_log_end, api.repo, job_id))
    return [FailedJob(name, download.result()) for name, download in downloads.items()]


def _read_log_end(repo: RepositoryApi, job_id: int) -> str:
    try:
        log = _download_log_end(repo, job_id)
    except OSError:  # This covers all of `requests`. Logs expire, and other apps' checks have none.
        return "(The log is not available.)"
    log = _TIMESTAMP_OR_COLOUR.sub("", log.replace("\r\n", "\n"))
    if failed_part := _THROUGH_LAST_ERROR.match(log):  # The runner's cleanup steps follow it.
        log = failed_part[0]
    return mask(printable(log))[-_MAX_LOG_CHARACTERS:]


def _download_log_end(repo: RepositoryApi, job_id: int) -> str:
    """GitHub redirects this request to another host, and `requests` does not send the token there."""

    def add_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {repo.client.token}"
        return request

    url = f"{repo.client.api_url}{repo.path}/actions/jobs/{job_id}/logs"
    verify = ca_bundle_path() or True
    with requests.get(url, auth=add_token, stream=True, timeout=REQUEST_SECONDS, verify=verify) as response:
        response.raise_for_status()
        chunks = deque(response.iter_content(_CHUNK_BYTES), maxlen=_KEPT_CHUNKS)
    return b"".join(chunks).decode(errors="replace")
