"""What runs any kind of stream: the actors' base, the writer and the supervisor."""
