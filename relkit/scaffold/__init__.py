"""Writes a project's config and workflows."""
