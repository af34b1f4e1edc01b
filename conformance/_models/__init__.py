"""A user's own models: reading them, finding inputs for them, and cutting them into parts. See docs/models.md."""
