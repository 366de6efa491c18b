"""Pushing a session's branch, and its pull request. All of it runs with the user's credentials."""
