"""One pure codec for each agent, and the link that drives it."""
