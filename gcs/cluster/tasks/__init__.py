"""Task events: a bounded buffer, and queries on it."""
