"""Going on with another agent, in the same session, when one is out of quota or stays down."""
