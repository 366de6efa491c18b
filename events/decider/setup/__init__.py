"""Running a project's set-up command in a new workspace, before its agent starts."""
