"""JSON-RPC over WebSocket, and the plain HTTP routes beside it."""
