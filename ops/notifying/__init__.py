"""Telling people when to look."""
