"""The LMDB store: the log, which is the truth, and the views that are folded from it."""
