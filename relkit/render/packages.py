"""What a project is called in a tap and in a bucket."""


def package_name(project: str, channel: str) -> str:
    """`hello`, or `hello-beta`. Homebrew finds only lower-case file names."""
    return project.lower() if channel == "latest" else f"{project.lower()}-{channel}"


def formula_file(project: str, channel: str) -> str:
    return f"{package_name(project, channel)}.rb"


def scoop_file(project: str, channel: str) -> str:
    return f"{package_name(project, channel)}.json"
