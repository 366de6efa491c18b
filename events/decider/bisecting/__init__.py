"""Finding the first turn after which a command fails."""
