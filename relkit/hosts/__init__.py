"""Where releases live: GitHub Releases, a folder, a web server."""
