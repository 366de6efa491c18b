"""The values that every feature shares, and the shapes of a slice and of an effect."""
