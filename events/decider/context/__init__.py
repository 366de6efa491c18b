"""The agent's context: its tokens, and compacting or clearing it."""
