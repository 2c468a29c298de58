"""The install files of a release, and the templates and quoting behind all that relkit generates."""
