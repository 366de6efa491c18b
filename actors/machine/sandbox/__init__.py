"""The host's own sandboxes: for an agent that has none, for a check, and for the host's git."""
