"""relkit.toml, one module a section."""
