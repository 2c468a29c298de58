"""What a project is called in a tap and in a bucket."""


def package_name(project: str, channel: str) -> str:
    """`hello`, or `hello-beta`. Homebrew finds only lower-case file names."""
    return project.lower() if channel == "latest" else f"{project.lower()}-{channel}"
