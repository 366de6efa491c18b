"""What the agent says and does."""
