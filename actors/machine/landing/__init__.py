"""The git of landing: gathering a session's work, merging it, and moving the branch."""
