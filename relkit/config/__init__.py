"""relkit.toml, and the workspace that it describes."""
