"""Where work runs. Synchronous, and free of gRPC, SQL and the real clock."""
