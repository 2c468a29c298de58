"""Packs archives and seals them into a release."""
