"""Whether a turn runs, and how it ends."""
