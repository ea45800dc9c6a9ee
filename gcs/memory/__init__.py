"""Accounting for memory, and keeping it under the budget."""
