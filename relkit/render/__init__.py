"""Templates and quoting."""
