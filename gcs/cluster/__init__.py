"""The cluster's state and what changes it. Synchronous, and free of gRPC, SQL and real time."""
