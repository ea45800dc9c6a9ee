"""The `gcs` and `gcs_server` commands, and the ways of making Ray launch them."""
