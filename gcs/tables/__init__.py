"""The cluster's state. Synchronous, and free of gRPC, SQL and the real clock."""
