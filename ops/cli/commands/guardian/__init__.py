"""The commands under `moorage guardian`."""
