"""Profiles of the running server, by memray and py-spy."""
