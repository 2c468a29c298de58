"""A version in each format's spelling, chosen so that the format orders versions as relkit does.

Build metadata, which has no order, is left out everywhere but in an image's tag.
"""

import string

from relkit.model.version import LONGEST_NUMBER, Version
from relkit.system.errors import UsageError

# dpkg and rpm compare a run of digits as a number, and disagree on whether that is above a word.
_ABOVE_EVERY_NUMBER = 10**LONGEST_NUMBER
_AS_LETTERS = str.maketrans(f"-{string.digits}", "ABCDEFGHIJK")

_LARGEST_NPM_NUMBER = 2**53 - 1
_LONGEST_NPM_VERSION = 256
_PEP_440_LABELS = {"alpha": "a", "beta": "b", "rc": "rc", "post": ".post", "dev": ".dev"}
_LONGEST_IMAGE_TAG = 128


def _three_or_more(numbers: tuple[int, ...]) -> list[str]:
    """Return the numbers so that 1.2, 1.2.0 and 1.2.0.0, which are one version, look alike."""
    padded = [*numbers, 0, 0]
    while len(padded) > 3 and padded[-1] == 0:
        padded.pop()
    return list(map(str, padded))


def system_version(version: Version) -> str:
    """Spell a version for dpkg and rpm. In both, ~ sorts below everything, even the end of the text."""
    text = ".".join(_three_or_more(version.numbers))
    if not version.fields:
        return text
    label, *rest = version.fields
    mark = {"dev": "~~", "post": "+"}.get(str(label), "~")
    # No dot follows the label, since dpkg would then put `pre` above `preview`.
    suffix = "".join(map(_later_field, rest)).removeprefix(".")
    return f"{text}{mark}{str(label).translate(_AS_LETTERS)}{suffix}"


def _later_field(field: int | str) -> str:
    if isinstance(field, int):
        return f".{field}"
    if field == "dev":
        return "~dev"
    if field == "post":
        return f".{_ABOVE_EVERY_NUMBER + 1}post"
    # The 0 ends the word for dpkg, which takes a missing number for one.
    return f".{_ABOVE_EVERY_NUMBER}{field.translate(_AS_LETTERS)}0"


def npm_version(version: Version) -> str:
    """Spell a version as SemVer, or refuse one that has no place in SemVer's order."""
    numbers, fields = _three_or_more(version.numbers), list(version.fields)
    has_place = len(numbers) == 3 and "post" not in fields and "dev" not in fields[1:]
    if fields and fields[0] == "dev":
        # A number sorts below every word.
        fields.insert(0, 0)
    text = ".".join(numbers)
    if fields:
        text += "-" + ".".join(map(str, fields))
    if not has_place or max(version.numbers) > _LARGEST_NPM_NUMBER or len(text) > _LONGEST_NPM_VERSION:
        raise UsageError(
            f"[packages.npm]: npm has no version that sorts as {version} does; "
            "use three numbers, with any suffix as in 1.2.0-rc.1"
        )
    return text


def wheel_version(version: Version) -> str:
    """Spell a version as PEP 440 does, in which a label of another kind, such as nightly, becomes dev.

    Fields that PEP 440 has no place for follow a plus sign. pip takes such a version, and PyPI does not.
    """
    text = ".".join(map(str, version.numbers))
    if not version.fields:
        return text
    label, *rest = version.fields
    number = rest.pop(0) if isinstance(rest[0], int) else 0
    text += f"{_PEP_440_LABELS.get(str(label), '.dev')}{number}"
    while rest and rest[0] in ("post", "dev"):
        text += f".{rest.pop(0)}{rest.pop(0)}"
    if local := [word for field in rest for word in str(field).split("-") if word]:
        text += "+" + ".".join(local)
    return text


def image_tag(version: Version) -> str:
    """Spell a version as an image's tag, which has no order and cannot hold a plus sign."""
    if len(version.text) > _LONGEST_IMAGE_TAG:
        raise UsageError(
            f"[packages.image]: a tag has {_LONGEST_IMAGE_TAG} characters at most, and {version} more"
        )
    return version.text.replace("+", "_")
