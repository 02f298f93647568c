"""What `diff` and `dismiss` remember about a branch, under `.git/codex-review`."""
