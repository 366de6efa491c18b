"""The incident tool: reading a session back from its log, or from a bundle."""
