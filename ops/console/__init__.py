"""The web console: its files, and the work that the host does for it."""
