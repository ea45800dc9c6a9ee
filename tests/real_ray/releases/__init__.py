"""What `make test-releases` runs beside each release of Ray, on Python 3.10 too."""
