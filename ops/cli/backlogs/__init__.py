"""Reading a backlog: a file of tasks in Markdown, TOML, or the JSON that `gh` prints."""
