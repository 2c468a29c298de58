"""Data alone: no git, no environment."""
