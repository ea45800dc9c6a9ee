"""The shell that runs the tables in a real process, on a real clock."""
