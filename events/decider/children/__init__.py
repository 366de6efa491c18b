"""What a session passes on to its children: archiving, unarchiving and deleting."""
