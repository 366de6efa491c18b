"""Checkpoints on the machine that has the files: capturing, comparing and restoring them."""
