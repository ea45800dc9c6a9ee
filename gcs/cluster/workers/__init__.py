"""Workers and drivers."""
