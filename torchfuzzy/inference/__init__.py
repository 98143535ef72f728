"""Private: how a system becomes a batched tensor function. ``docs/architecture.md`` follows one batch through it."""
