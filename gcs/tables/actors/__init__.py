"""Actors: their records, their lifecycle and the causes of their deaths."""
