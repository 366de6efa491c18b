"""Opening a pull request for a session's work, and following it."""
