"""From built binaries to a release that people can install and check."""
