"""The tools with which agents run other agents."""
