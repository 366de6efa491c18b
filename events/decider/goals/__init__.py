"""Keeping an agent at a goal."""
