"""The GitHub API client."""
