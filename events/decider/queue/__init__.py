"""Which sessions may work now, and in what order the others wait."""
