"""The engines that run an installed program on its own login: Codex and Claude Code."""
