"""Asks registries whether a version was yanked."""
