"""Keeps resident memory under the budget."""
