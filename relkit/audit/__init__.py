"""Advisories, licences and policy for dependencies."""
