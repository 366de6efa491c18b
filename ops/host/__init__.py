"""The host process: its start, its wiring, its readiness and its stop."""
