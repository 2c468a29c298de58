"""Clients of the services that relkit talks to."""
