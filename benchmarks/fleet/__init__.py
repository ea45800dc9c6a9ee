"""Simulated raylets, workers and drivers that speak Ray's protocol over loopback."""
