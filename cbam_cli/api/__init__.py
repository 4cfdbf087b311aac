"""What each command does. These functions return objects, raise errors, and report to a listener."""
