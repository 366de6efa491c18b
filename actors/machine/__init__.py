"""All that touches an agent's files and processes, and so all that a cluster's node runs."""
