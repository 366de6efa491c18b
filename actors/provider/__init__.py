"""The connection to one agent."""
