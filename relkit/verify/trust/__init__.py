"""Whom a check trusts. That comes from the command line or the project, never from what is checked."""

from relkit.verify.trust.policy import Trust, project_trust

__all__ = ["Trust", "project_trust"]
