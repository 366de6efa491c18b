"""`moorage bench`: the host beside no host and beside its peers, in one run."""
