"""The store that the tables write through."""
