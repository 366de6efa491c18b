"""Freeing the files of a session that has been archived for long."""
