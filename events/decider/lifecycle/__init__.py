"""A session as a whole: creating it, naming it, choosing its model, closing it."""
