"""Results as tables on the terminal, and as one HTML page."""
