"""Checking, explaining and redacting a log."""
