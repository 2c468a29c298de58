"""Lockfiles and SBOMs, read into one Dependency type; SBOM writing."""
