"""The tools that agents have from the host: their arguments, results and rules."""
