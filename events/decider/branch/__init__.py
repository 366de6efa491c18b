"""Showing a sandboxed agent's commits in the user's repository."""
