"""Runs the user's guards and checks, and recognises the failures that no edit by the writer can repair."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reviewer.writer.errors import UserActionNeeded, format_names
from reviewer.writer.report import CheckKind, CheckRun, WriterReport
from reviewer.writer.workspace.checkout import Checkout
from reviewer.writer.workspace.runner import CommandResult

_CANNOT_RUN = (126, 127)  # a shell's exit codes for a command that is not executable, or not found
_LFS_FAILURE = re.compile(
    r"^(?!Uploading LFS objects: 100%).*(\bLFS\b|git[ -]lfs)|^batch re(sponse|quest):", re.MULTILINE
)


@dataclass(frozen=True)
class Checks:
    """The commands that must pass on the writer's work."""

    checkout: Checkout
    checks: Sequence[str]  # the writer is asked to repair their failures
    guards: Sequence[str]  # their failure stops the run
    report: WriterReport
    progress: Callable[[str], None]

    def __bool__(self) -> bool:
        return bool(self.checks or self.guards)

    def run(self) -> CheckRun | None:
        """Runs the guards, then the checks, and returns the first check that fails. Stops if a guard fails."""
        self.report.checked = False
        if failed := self._run_until_failure(self.guards, "guard"):
            raise UserActionNeeded(f"The guard `{failed.command}` failed.")
        failed = self._run_until_failure(self.checks, "check")
        self.report.checked = bool(self.checks) and not failed
        return failed

    def stop_if_environment_failed(self, command: str, result: CommandResult) -> None:
        """Stops if the failure of a check, a guard or a hook was caused by this machine and not by the code."""
        if result.code in _CANNOT_RUN or self.checkout.runner.has_syntax_error(command):
            last_line = result.output.strip().rpartition("\n")[2]
            raise UserActionNeeded(
                f"`{command}` could not be run ({last_line}). Install what is missing, or correct the command."
            )
        if command == "git push" and _LFS_FAILURE.search(result.output):
            raise UserActionNeeded(
                "Git LFS could not upload its files. Hooks get no GitHub token, so check git's own login and your "
                "LFS quota, for example with `git lfs push`."
            )
        # Many checkouts leave a submodule out on purpose, so a missing one counts only if the failure names it.
        missing = {path for path in self.checkout.missing_submodules() if path in result.output}
        if stale := self.checkout.moved_submodules() | missing:
            raise UserActionNeeded(
                f"`{command}` failed, and these submodules are not at the commit that the branch needs: "
                f"{format_names(stale)}. Run `git submodule update --init`, or `git add` one that you moved."
            )

    def _run_until_failure(self, commands: Sequence[str], kind: CheckKind) -> CheckRun | None:
        for command in commands:
            self.progress(f"Running the {kind}: {command}")
            result = self.checkout.runner.check(command)
            run = CheckRun(command=command, kind=kind, passed=result.code == 0, output=result.output)
            self.report.checks.append(run)
            if not run.passed:
                self.stop_if_environment_failed(command, result)
                return run
        return None
