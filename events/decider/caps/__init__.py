"""Caps on spending: setting one, and holding a session that has reached one."""
