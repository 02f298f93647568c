"""Whoever has read the earlier diff and the push has read the current diff, whatever the two versions are."""

import random
from collections import Counter

import pytest

from reviewer.changes.local.load import load_local_change
from reviewer.config.exclusions import Exclusions
from reviewer.git.repository import Repository
from reviewer.support.retry import Deadline


def edit(rng, lines):
    """Replaces a few runs of lines, often with lines that occur many times."""
    lines = list(lines)
    for _ in range(rng.choice([0, 1, 1, 3])):
        at = rng.randint(0, len(lines))
        new = [rng.choice(["}", "", f"x = {rng.random()}"]) for _ in range(rng.randint(0, 3))]
        lines[at : at + rng.randint(0, 3)] = new
    return lines


def changed(file):
    return Counter((line.mark, line.text) for line in file.lines if line.mark != " ") if file else Counter()


@pytest.mark.parametrize("seed", range(3))
def test_no_changed_line_is_lost_between_two_versions(world, tmp_path, seed):
    rng = random.Random(seed)
    versions = {}
    for number in range(150):
        base = [rng.choice(["}", f"line_{n}"]) for n in range(20)]
        head = edit(rng, base)
        versions[f"f{number}.py"] = (base, head, edit(rng, base), edit(rng, rng.choice([head, head, base])))

    commits = []
    for index, start in enumerate(("main", "v0", "v0", "v2")):
        texts = {path: "".join(f"{line}\n" for line in sides[index]) for path, sides in versions.items()}
        commits.append(world.repo.commit(f"v{index}", texts, start=start))
    repository = Repository(world.repo.path, Deadline(120))

    def load(base, head, since=None):
        span = repository.resolve_range(f"{base}...{head}", False)
        return load_local_change(repository, span, Exclusions(()), tmp_path / head, since=since)[0]

    earlier = load(*commits[:2])
    current = load(*commits[2:], since=earlier.version)
    read = {file.path: file for file in earlier.files}
    pushed = {file.path: file for file in current.push.files}
    continued = [file for file in current.files if file.path in current.push.earlier_names]
    assert len(continued) > 50
    for file in continued:
        assert changed(file) <= changed(read.get(file.path)) + changed(pushed.get(file.path)), file.path
    for path, file in pushed.items():
        head = versions[path][3]
        assert all(head[line.new - 1] == line.text for line in file.lines if line.new), path
