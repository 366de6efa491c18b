"""Bringing a session's work onto a branch, once it has passed the check there."""
