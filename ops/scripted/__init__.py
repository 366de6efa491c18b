"""A scripted stand-in for a language model, for the tests, the tour and the `demo` agent."""
