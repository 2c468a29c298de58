"""Immutable data: config, targets, the release manifest, checksums, the report."""
