"""Going back to a checkpoint: in a new session, or in place."""
