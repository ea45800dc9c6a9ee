"""Runs one scenario against one server, and measures the server from outside."""
