"""Requests that may be sent again, and so have one recorded result."""
