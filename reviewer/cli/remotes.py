"""Finds the GitHub repository that each git remote points to."""

import os
import re
from pathlib import Path

from reviewer.git.command import decode
from reviewer.git.repository import Repository
from reviewer.support import process

REPOSITORY_NAME = r"\w[\w.-]*/(?!\.\.?(?:/|$))[\w.-]+"
_REMOTE_URL = re.compile(
    rf"(?:(?P<scheme>[\w+]+)://)?(?:[^@/]+@)?(?P<host>\w[\w.-]*)(?::\d+/|[:/])/?(?P<name>{REPOSITORY_NAME}?)(?:\.git)?/?"
)
_SSH_SECONDS = 10


def find_remotes_on_host(host: str, repository: Repository) -> dict[str, str]:
    """Returns the OWNER/REPO of each remote that is on `host`, by remote name."""
    names = {}
    for remote in repository.git.text("remote").split():
        configured_url = repository.branches.setting(f"remote.{remote}.url")
        # `get-url` applies the user's `insteadOf` settings.
        effective_url = decode(repository.git.attempt("remote", "get-url", remote).stdout).strip()
        for url in dict.fromkeys((effective_url, configured_url)):
            address = _REMOTE_URL.fullmatch(url)
            if address and _points_to_host(host, address, repository):
                names[remote] = address["name"]
                break
    return names


def _points_to_host(host: str, address: re.Match[str], repository: Repository) -> bool:
    accepted_hosts = (host, f"www.{host}", f"ssh.{host}")
    if address["host"].lower() in accepted_hosts:
        return True
    is_ssh = "ssh" in (address["scheme"] or "ssh").lower()
    return is_ssh and _resolve_ssh_alias(address["host"], repository) in accepted_hosts


def _resolve_ssh_alias(alias: str, repository: Repository) -> str:
    """Returns the host name behind an SSH alias. `ssh -G` prints its configuration without connecting."""
    ssh = os.environ.get("GIT_SSH_COMMAND") or repository.branches.setting("core.sshCommand")
    arguments = ["-G", alias]
    if not ssh and (config_file := Path.home() / ".ssh/config").is_file():
        arguments = ["-F", str(config_file), *arguments]  # ssh does not look at $HOME.
    result = process.run(["sh", "-c", f'{ssh or "ssh"} "$@"', "ssh", *arguments], seconds=_SSH_SECONDS)
    if hostname := re.search(r"(?m)^hostname (\S+)", decode(result.stdout)):
        return hostname[1].lower()
    return alias
