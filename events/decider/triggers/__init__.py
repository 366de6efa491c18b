"""Schedules and webhooks. Each is a stream of its own, whose runs are ordinary tasks."""
