"""Jobs, and the functions that they export."""
