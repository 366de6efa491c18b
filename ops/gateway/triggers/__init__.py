"""The host's side of schedules and webhooks: defining them, and making their tasks."""
