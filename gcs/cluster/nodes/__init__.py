"""Nodes: their records, health and resources, and calls to their raylets."""
