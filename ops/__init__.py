"""What people and programs touch: the CLI, the gateway, the client, replay and the metrics."""
