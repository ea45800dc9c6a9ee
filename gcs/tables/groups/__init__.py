"""Placement groups: their records and their lifecycle."""
