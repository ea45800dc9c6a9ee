"""Actors: their records, their lifecycle and their way to a worker."""
