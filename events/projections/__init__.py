"""What readers see, worked out from events and states."""
