"""Holding a session's final answers to a JSON Schema."""
