"""`moorage schedule` and `moorage webhook`."""
