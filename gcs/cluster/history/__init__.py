"""How long ended records are kept, and what is left of them afterwards."""
