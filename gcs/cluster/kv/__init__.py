"""The key-value store, and the packages in it."""
