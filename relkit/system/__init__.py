"""Processes, git, HTTP, atomic files and secrets."""
