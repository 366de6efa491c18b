"""Getting each message to the agent once."""
