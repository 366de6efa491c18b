"""The protocol's methods, a module to a feature. They hold no rules."""
