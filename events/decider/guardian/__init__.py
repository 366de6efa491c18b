"""Having a model review approvals."""
