"""An agent's calls of the host's own tools."""
