"""Where a release's files go: GitHub Releases, or a folder for a static host."""
