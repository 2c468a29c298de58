"""`relkit generate`: the GitHub workflows that the config asks for."""
