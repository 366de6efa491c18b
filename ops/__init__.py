"""What people and programs touch: the CLI, the gateway, the client and the scripted model."""
