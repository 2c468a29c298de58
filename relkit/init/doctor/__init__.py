"""`relkit doctor`: what a release will check, and the settings that it needs on GitHub."""
