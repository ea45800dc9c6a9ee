"""The process: builds the server from its parts, runs it, and supervises it."""
