"""Finds, checks and fixes the pins of the actions and images that workflows use."""
