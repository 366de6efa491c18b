"""Plan mode: the agent can change nothing until a person has approved its plan."""
