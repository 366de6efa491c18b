"""How things are shown in a terminal, a log or JSON."""
