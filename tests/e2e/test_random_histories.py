"""Seeded random histories of one pull request, with faults on the wire.

After each run a labelled head has no changed line that the model was never sent, and no finding is posted twice or
lost. After each step the merge decision and the state of each finding agree with `ExpectedState`.
"""

import copy
import itertools
import random
import re
from collections import Counter, defaultdict

import pytest

from tests.support.decisions import (
    CLAIMED,
    DECLINED,
    DECLINED_BY_WRITER,
    FIXED,
    OPEN,
    REOPENED,
    REOPENED_BY_PERSON,
    decision_fields,
)
from tests.support.fakes import AUTHOR, answer, faults, module, visible_text
from tests.support.standard_pull import REVIEWED

TROUBLES = (
    faults.status(500),
    faults.status(502, after_effect=True),
    faults.rate_limit(429, 0),
    faults.html(),
    faults.drop(after_effect=True),
)
ID = "F-[0-9a-f]{8}"
FAULTY_LINE = r"bug_(\d+).*"
SEVERITIES = ("low", "medium", "high", "critical")
PASSES, BLOCKED, UNREVIEWED = 0, 1, 3


def severity_of(fault):
    return SEVERITIES[(fault + 2) % len(SEVERITIES)]


def fault_in(title):
    return int(re.search(r"Fault (\d+)", title)[1])


class ExpectedState:
    """The life of a finding, as plainly as it can be put. Each fault has one finding, and the judge is never wrong."""

    def __init__(self):
        self.latest = {}  # each raised fault's latest decision
        self.resolved = set()  # the faults whose thread a person has resolved
        self.rulings = Counter()  # how often the judge has decided on each

    def is_only_resolved(self, fault):
        return fault in self.resolved and self.latest[fault] in (OPEN, DECLINED_BY_WRITER)

    def fate(self, fault):
        if self.is_only_resolved(fault):
            return DECLINED
        return self.latest[fault]

    def answer(self, fault, decision):
        if (self.latest[fault], decision) != (FIXED, CLAIMED):
            self.latest[fault] = decision

    def review(self, live, code_changed):
        for fault, latest in self.latest.items():
            is_skipped = self.is_settled(fault) and latest != FIXED and not self.is_only_resolved(fault)
            if is_skipped or not code_changed:
                continue
            if fault not in live and latest != FIXED:
                self.rule(fault, FIXED)
            elif fault in live and latest in (CLAIMED, FIXED):
                self.rule(fault, REOPENED)
        for fault in live:
            self.latest.setdefault(fault, OPEN)

    def rule(self, fault, decision):
        self.latest[fault] = decision
        self.rulings[fault] += 1

    def is_settled(self, fault):
        fate = self.fate(fault)
        return fate in (FIXED, DECLINED) or (fate == DECLINED_BY_WRITER and severity_of(fault) in ("low", "medium"))

    def gate(self, threshold):
        for fault in self.latest:
            if SEVERITIES.index(severity_of(fault)) >= SEVERITIES.index(threshold) and not self.is_settled(fault):
                return BLOCKED
        return PASSES


class History:
    """A file is a list of blocks, and every line is unique. The function that calls `bug_N` holds fault N.

    The model words a fault differently each time.
    """

    def __init__(self, world, seed):
        self.world, self.hub, self.random, self.ledger = world, world.github, random.Random(seed), ExpectedState()
        self.numbers, self.fault_numbers = itertools.count(), itertools.count()
        self.files = {f"f{n}.py": module(f"f{n}", 12).splitlines(keepends=True) for n in range(3)}
        self.base_texts, self.shown, self.posted = self.texts, set(), defaultdict(set)
        self.judge_may_fail, self.wording, self.raised_lines = False, 0, {}
        self.inputs = {"max_comments": self.random.choice([1, 25]), "instructions": "Be exact."}
        self.hub.can_resolve = self.random.random() < 0.5
        world.model.script = self.respond
        world.repo.commit("main", self.texts)
        self.pushed, self.before_push, self.can_amend = copy.deepcopy(self.files), None, False
        self.reviewed_head, self.reviewed_texts, self.ids = "", {}, {}
        self.add_line()  # never reverted, so that there is always something to review
        self.add_fault()

    @property
    def texts(self):
        return {path: "".join(blocks) for path, blocks in self.files.items()}

    @property
    def changed_lines(self):
        """The added and removed lines of the pull request, with their marks, as git sees them."""
        diff = self.world.repo.git("diff", "-M", "-U0", f"main...{self.hub.head}").decode()
        return set(re.findall(r"(?m)^(?!--- |\+\+\+ )[-+].*", diff))

    @property
    def live(self):
        return set(map(int, re.findall(r"bug_(\d+)", "".join(self.texts.values()))))

    @property
    def threads(self):
        return [comment for comment in self.hub.review_comments if not comment.get("in_reply_to_id")]

    @property
    def notices(self):
        """A ruling on a finding without a thread is a comment of the reviewer's too, and it stays."""
        return [comment for comment in self.world.bot_comments if "codex-review:decisions" not in comment["body"]]

    def respond(self, call):
        if call.kind == "reply":
            return answer(intent="objection", verdict="confirmed", reply="It is in scope.")
        if call.kind == "judge":
            verdicts = []
            earlier = {fault_in(heading): id_ for id_, heading in call.earlier_findings.items()}
            for id_, heading in call.findings.items():
                verdict = "confirmed" if fault_in(heading) in self.live else "refuted"
                same_as = earlier.get(fault_in(heading))
                verdicts.append({"id": id_, "reason": "Looked.", "verdict": verdict, "same_as": same_as})
            return answer(verdicts=verdicts)
        findings, path = [], ""
        for name, line, mark, text in re.findall(r"(?m)^(?:File: (\S+) .*|(\d+) ([-+])(.*))$", call.text):
            path = name or path
            self.shown.add(mark + text)
            if mark == "+" and (bug := re.search(r"bug_(\d+)", text)):
                if self.judge_may_fail and f"Fault {bug[1]} in" in call.text:
                    continue  # without a verdict, a reworded repeat is rightly posted
                title = f"Fault {bug[1]} in words {self.wording}"
                findings.append({
                    "path": path, "line": int(line), "quote": text, "title": title, "body": "It breaks.",
                    "severity": severity_of(int(bug[1])), "category": "bug", "suggestion": None,
                })  # fmt: skip
        return answer(summary="A change.", findings=findings)

    # Pushes

    def renumber_rewritten_faults(self):
        """A fixed fault that comes back in other lines than it was raised on is a new one."""
        for blocks in self.files.values():
            for at, block in enumerate(blocks):
                bug = re.search(FAULTY_LINE, block)
                if bug and self.ledger.latest.get(int(bug[1])) == FIXED and bug[0] != self.raised_lines[int(bug[1])]:
                    blocks[at] = re.sub(
                        rf"(?<=step_|.bug_|done_|.. # ){bug[1]}\b", str(next(self.fault_numbers)), block
                    )

    def push(self):
        self.renumber_rewritten_faults()
        amend = self.can_amend and self.random.random() < 0.3
        gone = dict.fromkeys(self.pushed.keys() - self.files.keys())
        self.world.push(self.texts | gone, *["--amend"] * amend)
        self.before_push, self.pushed, self.can_amend = self.pushed, copy.deepcopy(self.files), True

    def insert(self, block, but_not_in=None):
        blocks = self.random.choice([blocks for blocks in self.files.values() if blocks is not but_not_in])
        blocks.insert(self.random.randrange(len(blocks) + 1), block)
        self.push()

    def pick_block(self, word):
        """A file's blocks and the index of one that holds `word`, or None."""
        places = [(blocks, at) for blocks in self.files.values() for at, block in enumerate(blocks) if word in block]
        return self.random.choice(places) if places else None

    def replace_in_a_block(self, old, new):
        if place := self.pick_block(old):
            blocks, at = place
            blocks[at] = blocks[at].replace(old, new)
            self.push()

    def add_line(self):
        self.insert(f"fine_{next(self.numbers)}()\n")

    def add_fault(self):
        for _ in range(self.random.choice([1, 1, 2])):
            fault = next(self.fault_numbers)
            self.insert(f"def step_{fault}(order):\n    total = bug_{fault}(order)\n    return done_{fault}(total)\n")

    def fix(self):
        self.replace_in_a_block("bug_", "mended_")

    def bring_back(self):
        self.replace_in_a_block("mended_", "bug_")

    def revert(self):
        self.files = self.before_push
        self.push()

    def rename(self):
        old = self.random.choice(list(self.files))
        self.files[f"moved{next(self.numbers)}.py"] = self.files.pop(old)
        self.push()

    def move_to_another_file(self):
        if place := self.pick_block("bug_"):
            blocks, at = place
            self.insert(blocks.pop(at), but_not_in=blocks)

    def rewrite_line(self):
        """Edits the line of a fault without fixing it, or a line that the base branch has too."""
        word = self.random.choice(["(order)\n    return", "compute("])
        self.replace_in_a_block(word, word.replace("(", f"(extra_{next(self.numbers)}, "))

    def run_formatter(self):
        """Wraps or joins every faulty call in a file, and changes the quotes of its other lines."""
        blocks = self.random.choice(list(self.files.values()))
        for at, block in enumerate(blocks):
            if "(\n" in block:
                block = re.sub(r"\(\n +(.*)  # \d+\n +\).*", r"(\1)", block)
            else:
                block = re.sub(r"(bug_(\d+))\((.*)\)", r"\1(\n        \3  # \2\n    )  # \2", block)
            blocks[at] = block.translate(str.maketrans("'\"", "\"'"))
        self.push()

    def push_no_code(self):
        self.world.push(self.random.choice([{}, {"README.md": f"Version {next(self.numbers)}.\n"}]))

    def merge_base(self):
        repo = self.world.repo
        repo.commit("main", {f"upstream{next(self.numbers)}.py": "upstream = 1\n"})
        repo.git("switch", "-q", "feature")
        repo.git("merge", "--no-edit", "main")
        if self.random.random() < 0.5:  # a rebase that squashes the commits
            repo.git("reset", "--soft", "main")
            self.world.push({})
        self.can_amend = False

    def rebase_with_an_edit(self):
        """A colleague changes a line, perhaps one that the author changed too. The author catches up and edits."""
        name = f"f{self.random.randrange(3)}_value_{self.random.randint(1, 12)} "
        theirs = f"{name}= theirs_{next(self.numbers)}()"
        self.base_texts = {path: re.sub(f"{name}=.*", theirs, text) for path, text in self.base_texts.items()}
        repo = self.world.repo
        repo.commit("main", self.base_texts)
        repo.git("switch", "-q", "feature")
        is_rebase = self.random.random() < 0.7
        if is_rebase:
            self.rebase()
        else:
            repo.git("merge", "--no-edit", "-s", "ours", "main")
        if self.random.random() < 0.7:  # otherwise the author keeps their own line
            for blocks in self.files.values():
                blocks[:] = [re.sub(f"{name}=.*", theirs, block) for block in blocks]
        self.can_amend = is_rebase
        self.add_line()

    def rebase(self):
        """Replays every commit on the base. The next push writes the text that resolves the conflicts."""
        repo = self.world.repo
        repo.git("rebase", "-X", "theirs", "main", check=False)
        while (repo.path / ".git/rebase-merge").exists():  # one side has deleted or renamed the file
            repo.git("add", "-A")
            repo.git("commit", "--allow-empty", "-m", "Resolve the conflict")
            repo.git("rebase", "--continue", check=False)
        assert repo.merge_base("main", "feature") == repo.sha("main")
        assert not repo.git("rev-list", "--merges", "main..feature")
        for file in repo.path.glob("*.py"):
            if file.name not in self.files and not file.name.startswith("upstream"):
                file.unlink()

    # Answers

    def pick_fault(self, but_not=()):
        raised = [fault for fault, latest in sorted(self.ledger.latest.items()) if latest not in but_not]
        return self.random.choice(raised) if raised else None

    def thread_of(self, fault):
        return next((root for root in self.threads if self.ids[fault] in visible_text(root["body"])), None)

    def say(self, fault, word, rest, decision):
        """In the finding's thread, or in a comment that names it."""
        if fault is None:
            return
        if (thread := self.thread_of(fault)) and self.random.random() < 0.7:
            self.hub.reply_to(AUTHOR, thread, f"{word}{rest}")
        else:
            self.hub.comment(AUTHOR, f"{word} {self.ids[fault]}{rest}")
        self.ledger.answer(fault, decision)

    def claim(self):
        self.say(self.pick_fault(), "Fixed", ".", CLAIMED)

    def skip(self):
        self.say(self.pick_fault(but_not=[FIXED]), "Skipped", ": it is rare.", DECLINED)

    def reopen(self):
        settled = self.pick_fault(but_not=[OPEN, REOPENED, REOPENED_BY_PERSON])
        self.say(settled, "Reopen", ": look again.", REOPENED_BY_PERSON)

    def skip_as_writer(self):
        if (fault := self.pick_fault(but_not=[FIXED, DECLINED])) is not None:
            flags = ("--skipped", "It is out of scope.", "--as-writer")
            assert self.world.cli("reply", self.world.pull_url, self.ids[fault], *flags).code == 0
            if self.ledger.fate(fault) in (REOPENED, REOPENED_BY_PERSON):  # an older resolving is no consent to this
                self.ledger.resolved.discard(fault)
            self.ledger.answer(fault, DECLINED_BY_WRITER)

    def resolve(self):
        # After the judge has reopened a finding, resolving counts only if the thread was open at that time.
        if (fault := self.pick_fault(but_not=[FIXED, REOPENED])) is not None and (thread := self.thread_of(fault)):
            self.hub.resolve(AUTHOR, thread)
            self.ledger.resolved.add(fault)

    def skip_as_outsider(self):
        if (fault := self.pick_fault()) is not None:
            self.hub.comment("guest", f"Skipped {self.ids[fault]}: I say so.")

    # Runs

    def change_settings(self):
        self.inputs["instructions"] = f"Rule {next(self.numbers)}."

    def review_from_a_terminal(self):
        flags = ("--instructions", self.inputs["instructions"], "--max-comments", self.inputs["max_comments"])
        return self.world.cli("pr", self.world.pull_url, "--post", *flags).code

    def step(self):
        pushes = [self.add_fault, self.fix, self.fix, self.revert, self.move_to_another_file, self.bring_back]
        pushes += [self.add_line, self.rename, self.merge_base, self.push_no_code, self.change_settings]
        pushes += [self.rewrite_line, self.rewrite_line, self.run_formatter, *[self.rebase_with_an_edit] * 2]
        answers = [self.claim, self.claim, self.skip, self.reopen, self.skip_as_writer, self.resolve]
        answers += [self.skip_as_outsider]
        for move in self.random.sample(pushes + answers, self.random.choice([1, 2, 3])):  # some pushes start no run
            print("move:", move.__name__)
            move()
        self.check_gate()
        if self.make_trouble():
            self.run()
            if self.random.random() < 0.5:
                self.add_line()
        self.review(beside_another=self.random.random() < 0.2)

    def make_trouble(self):
        dice = self.random.random()
        if dice < 0.2:
            self.hub.inject(self.random.choice(TROUBLES), self.random.randint(1, 18), times=self.random.choice([1, 5]))
        elif dice < 0.3:
            self.judge_may_fail = True
            self.world.model.inject(self.random.choice(TROUBLES), self.random.randint(1, 2), times=5)
        elif dice < 0.4:
            self.hub.inject(faults.call(lambda _: self.add_line()), self.random.randint(2, 4), path="graphql")
        elif dice < 0.5:
            self.world.during_model_call(self.add_line)
        print("trouble:", dice < 0.5 and dice)
        return dice < 0.5

    def review(self, beside_another=False):
        """A run that nothing keeps from succeeding."""
        other = self.world.during_model_call(self.review_from_a_terminal) if beside_another else []
        assert (self.run().outcome, self.world.labelled, self.notices) == (REVIEWED, True, [])
        print("beside another:", other)
        assert other in ([], [0])
        self.ledger.review(self.live, code_changed=self.texts != self.reviewed_texts)
        self.reviewed_head, self.reviewed_texts = self.hub.head, self.texts
        for bug in re.finditer(FAULTY_LINE, "".join(self.texts.values())):
            self.raised_lines.setdefault(int(bug[1]), bug[0])
        self.ids = {fault_in(finding["title"]): finding["id"] for finding in self.world.result["findings"]}
        self.check_fates(self.world.result["findings"])
        self.check_gate()
        self.check_each_ruling_told_once()

    def run(self):
        world = self.world
        self.wording += 1  # two runs that overlap use the same words, because otherwise both may post
        run = world.sync(**self.inputs)
        world.clear_faults()
        self.judge_may_fail = False
        assert run.outcome[1] != "internal"
        self.check_nothing_twice()
        if world.labelled and "do not trust it" not in run.summary:
            assert self.changed_lines <= self.shown
            assert any(f"Commit {self.hub.head[:7]}" in review["body"] for review in self.hub.reviews)
            assert self.live <= self.posted.keys()
        return run

    # Checks

    def check_fates(self, findings):
        told = sorted((fault_in(finding["title"]), decision_fields(finding)) for finding in findings)
        assert told == [(fault, self.ledger.fate(fault)) for fault in sorted(self.ledger.latest)]
        assert all(finding["body"] == "It breaks." for finding in findings)

    def check_gate(self):
        self.check_fates(self.world.findings().values())
        if self.hub.head != self.reviewed_head:
            assert self.world.gate("critical") == UNREVIEWED
            return
        for threshold in ("low", "high", "critical"):
            assert self.world.gate(threshold) == self.ledger.gate(threshold), threshold

    def check_nothing_twice(self):
        for post in (*self.hub.reviews, *self.threads):
            for fault, id_ in re.findall(rf"(?s)Fault (\d+) in words.*?({ID})", visible_text(post["body"])):
                self.posted[int(fault)].add(id_)
        assert [fault for fault, ids in self.posted.items() if len(ids) > 1] == []
        in_threads = [fault_in(root["body"]) for root in self.threads]
        assert len(in_threads) == len(set(in_threads)) and len(self.notices) <= 1

    def check_each_ruling_told_once(self):
        for root in self.threads:
            replies = [reply for reply in self.hub.review_comments if reply.get("in_reply_to_id") == root["id"]]
            rulings = [reply for reply in replies if "Looked." in visible_text(reply["body"])]
            assert len(rulings) == self.ledger.rulings[fault_in(root["body"])]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))])
def test_a_random_history(world, seed):
    history = History(world, seed)
    history.review()
    for _ in range(20):
        history.step()
