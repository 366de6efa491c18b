"""The protocol's methods, a module to a feature. Each has its rows in `HANDLERS`, and no rules."""
