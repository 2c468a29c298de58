"""Finds, judges and rewrites references in workflows."""
