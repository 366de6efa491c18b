"""What reading any agent's own saved conversation takes."""
