"""The writer's side, on the user's machine: findings, reply, fix, ship and loop."""
