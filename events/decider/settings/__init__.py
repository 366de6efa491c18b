"""Giving a conversation other settings."""
