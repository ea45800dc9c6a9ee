"""Compares a Ray release with our profile for it: `python -m compat 2.62.0`."""
