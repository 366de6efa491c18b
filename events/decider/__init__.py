"""The rules, a folder to a feature, and the loop that runs them."""
