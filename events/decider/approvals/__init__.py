"""What the agent asks of a person: approvals and questions."""
