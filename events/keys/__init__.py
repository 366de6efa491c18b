"""What the holder of a key may do."""
