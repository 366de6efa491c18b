"""The to-do list that an agent keeps for itself."""
