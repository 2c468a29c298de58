"""Finds the references in workflows, actions and Dockerfiles."""
