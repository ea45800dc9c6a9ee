"""Limits on what a job, or the jobs of a namespace, may hold."""
