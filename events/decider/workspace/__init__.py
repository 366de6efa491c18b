"""What a session needs before its first agent starts: a machine, and its clone or worktree."""
