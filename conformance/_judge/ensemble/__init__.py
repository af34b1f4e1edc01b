"""Limits for any model: its golden, and beside it a few runs that err as a correct device may. See docs/models.md."""
