"""Advisories from OSV: its API or a folder, and which versions they affect."""
