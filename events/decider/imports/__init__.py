"""What was said outside Moorage: transcripts, forks' copies and handoffs."""
