"""Agents on the nodes of a Ray cluster. Only the driver process imports Ray."""
