"""One module per gRPC service: a request in, a call to the tables, a reply out."""
