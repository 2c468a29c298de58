"""The checks. Each takes a listing, evidence and trust, and gives results."""
