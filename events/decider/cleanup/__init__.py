"""Deleting a session, and removing its worktree or clone afterwards."""
