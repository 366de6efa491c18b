"""The actor of one session, and what makes one."""
