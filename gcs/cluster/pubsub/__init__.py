"""Publish/subscribe: who listens to what, and what they have yet to fetch."""
