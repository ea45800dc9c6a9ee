"""What the cluster's logic needs from outside, as interfaces, and the queues that it runs on."""
