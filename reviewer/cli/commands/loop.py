"""The `loop` command has the writer implement a task and fix the findings of local reviews, until none is left."""

import re
from pathlib import Path

from reviewer.cli.commands import writer_setup
from reviewer.cli.session import CommandSession
from reviewer.support.errors import UsageError
from reviewer.writer.loop import Loop
from reviewer.writer.resume_state import LoopState, private_state_path, shared_state_path
from reviewer.writer.workspace.checkout import Checkout


def run(session: CommandSession) -> int:
    """Alternates between the writer and the reviewer, and prints a report of what was done."""
    args = session.args
    task = (args.task or "").strip()
    with writer_setup.record_outcome(session) as report:
        checkout = writer_setup.open_checkout(session, repo=None)
        span = checkout.repository.resolve_range(None)
        session.apply_policy(checkout.repository.read_policy(otherwise=span.rules_from))
        conversation = _get_conversation_file(checkout, args.session)
        engines = session.create_engines(prefer_subscription=True, conversation=conversation)
        resume_state = LoopState.load(private_state_path(checkout.repository, "loop.json"))
        resume_state.start_run(checkout.untracked_paths(), resume=args.resume)
        report.unfinished = list(resume_state.edits.unfinished)
        writer = writer_setup.create_writer(session, checkout, resume_state=resume_state, report=report)
        loop = Loop(writer, lambda: session.create_reviewer(engines), span, task, session.scratch)
        try:
            if not args.resume:
                if task:
                    loop.implement()
                report.resume_command = report.resume_command.replace(" loop", " loop --resume", 1)
            loop.run(args.max_rounds)
        finally:
            resume_state.save()
            edits = resume_state.edits
            new_files = checkout.untracked_paths() & (edits.touched | edits.pending.keys())
            report.changed = sorted(checkout.paths_changed_since(span.base) | new_files)
    return writer_setup.print_report(session, report)


def _get_conversation_file(checkout: Checkout, name: str | None) -> Path | None:
    """Returns the file that identifies the reviewer's conversation for `--session NAME`."""
    if name is None:
        return None
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError("--session takes a name of up to 64 letters, digits, dots and dashes.")
    return shared_state_path(checkout.repository, f"sessions/{name.casefold()}.json")
