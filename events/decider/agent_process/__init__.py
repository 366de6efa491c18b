"""The agent's process: starting it when there is work, and stopping it."""
