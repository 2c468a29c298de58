"""`relkit init`: detects a project, and writes its config."""
