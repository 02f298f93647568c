"""A real git repository, diffed and merged as GitHub does it."""

import contextlib
import functools
import os
import re
import subprocess
import threading

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "dev" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "dev@example.com" for who in ("AUTHOR", "COMMITTER")},
}
STATUS = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
PATCH_BYTES = 400_000  # past this a file is listed without its `patch`


class Repo:
    """The git repository behind the fake GitHub."""

    def __init__(self, path):
        self.path, self._lock = path, threading.RLock()
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        with (path / ".git/config").open("a") as config:
            config.write("[uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n[maintenance]\nauto = false\n")
        self.git("commit", "-q", "--allow-empty", "-m", "start")
        # The same refs and objects under a HEAD of their own: a clone starts at main, whatever is checked out here.
        self.served = path / ".git/served"
        self.served.mkdir()
        (self.served / "commondir").write_text("..\n")
        (self.served / "HEAD").write_text("ref: refs/heads/main\n")
        self.files = functools.cache(self._files)

    def git(self, *args, check=True):
        return subprocess.run(["git", *args], cwd=self.path, env=GIT_ENV, check=check, capture_output=True).stdout

    def sha(self, ref):
        return self.git("rev-parse", "-q", "--verify", f"{ref}^{{commit}}", check=False).decode().strip()

    def merge_base(self, a, b):
        return self.git("merge-base", a, b, check=False).decode().strip()

    def commit(self, branch, files, *flags, start="main"):
        """Commit `files` (path to text, bytes, or None to delete) on `branch`, which if new begins at `start`."""
        with self._lock:
            self.git("switch", "-q", *([branch] if self.sha(branch) else ["-c", branch, start]))
            for name, content in files.items():
                target = self.path / name
                if content is None:
                    target.unlink()
                else:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(content if isinstance(content, bytes) else content.encode())
            self.git("add", "-Af")
            self.git("commit", "-q", "--allow-empty", "-m", "change", *flags)
            return self.sha(branch)

    @contextlib.contextmanager
    def detached(self):
        """Lets any branch move or go, the checked-out one too."""
        with self._lock:
            branch = self.git("branch", "--show-current").decode().strip()
            self.git("switch", "-q", "--detach")
            try:
                yield
            finally:
                self.git("switch", "-q", branch if self.sha(branch) else "main")

    def merge(self, base, head, method, title):
        """The new tip of `base`, or None after a conflict."""
        with self.detached():
            self.git("switch", "-q", "--detach", head if method == "rebase" else base)
            try:
                if method == "rebase":
                    self.git("rebase", "--force-rebase", base)
                else:
                    self.git("merge", "--no-commit", "--squash" if method == "squash" else "--no-ff", head)
                    self.git("commit", "--allow-empty", "-m", title)
            except subprocess.CalledProcessError:
                self.git("rebase", "--abort", check=False)
                self.git("reset", "--hard")
                return None
            self.git("branch", "-f", base, "HEAD")
            return self.sha(base)

    def delete(self, branch):
        with self.detached():
            self.git("branch", "-D", branch)

    def _files(self, base, head):
        """The entries of GitHub's "list pull request files" between two commits."""
        span = f"{base}...{head}"
        raw = self.git("diff", "-M", "--raw", "--no-abbrev", "-z", span)
        fields = iter(raw.decode(errors="replace").split("\0")[:-1])
        sections = iter(re.split(rb"(?m)^diff --git ", self.git("diff", "-M", span))[1:])
        entries = []
        for meta in fields:
            *_, blob, status = meta.split()
            entry = {"sha": blob, "status": STATUS[status[0]]}
            if status[0] == "R":
                entry["previous_filename"] = next(fields)
            entry["filename"] = next(fields)
            parts = [next(sections) for _ in range(2 if status == "T" else 1)]
            patch = b"".join(part[at.start() :] for part in parts if (at := re.search(rb"(?m)^@@ ", part)))
            if len(patch) > PATCH_BYTES:
                patch = b""  # GitHub then reports no changed lines either
            marks = [line[:1] for line in patch.split(b"\n")]
            entry.update(additions=marks.count(b"+"), deletions=marks.count(b"-"))
            entry["changes"] = entry["additions"] + entry["deletions"]
            if patch:
                entry["patch"] = patch.decode(errors="replace").removesuffix("\n")
            entries.append(entry)
        return entries


def hunk_at(patch, side, line):
    """The index of the hunk that shows `line` on `side`, or None."""
    for index, header in enumerate(re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", patch)):
        start, length = header[:2] if side == "LEFT" else header[2:]
        if int(start) <= line < int(start) + int(length or 1):
            return index
    return None
