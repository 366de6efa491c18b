"""The Guardian's shell: its policy, what it reads, and the actor that drives reviewers."""
