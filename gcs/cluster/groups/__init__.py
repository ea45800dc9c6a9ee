"""Placement groups: their records, their lifecycle and their scheduling."""
