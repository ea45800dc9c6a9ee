"""Just enough gRPC over HTTP/2 for the fleet, on raw bytes.

grpcio spends about 400 µs on a call and 3 ms on a connection, as much as the servers under test.
A fleet built on it would set the pace of every scenario.
"""
