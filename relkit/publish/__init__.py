"""Hosts and channels."""
