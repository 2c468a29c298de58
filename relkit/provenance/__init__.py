"""Statements, keys, keyless signing and identity policy."""
