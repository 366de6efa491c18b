"""What each command does, in a file of its name or its group's."""
