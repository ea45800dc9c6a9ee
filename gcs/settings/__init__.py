"""What the operator and Ray configure."""
