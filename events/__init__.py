"""The pure core: vocabulary, deciders and projections. No I/O, clock, randomness or threads."""
