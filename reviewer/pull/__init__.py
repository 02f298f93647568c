"""One pull request's run: recall, plan, read, post, label."""
