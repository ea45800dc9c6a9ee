"""The gRPC transport: call slots, admission, authentication and outgoing calls."""
