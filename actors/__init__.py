"""The shells around the pure core: threads, processes, sockets and the clock."""
