"""Release versions, in SemVer's or PEP 440's spelling, and the one order that relkit gives them."""

import re
from dataclasses import dataclass
from functools import cached_property

from relkit.system.errors import UsageError

MOST_NUMBERS = 8
LONGEST_NUMBER = 18

_NUMBER = f"[0-9]{{1,{LONGEST_NUMBER}}}"
_FIELD_ENDS = "(?![0-9A-Za-z-])"
_FIELD = rf"(?![A-Za-z]*[0-9]{{{LONGEST_NUMBER + 1},}}{_FIELD_ENDS})[0-9A-Za-z-]{{1,64}}"
# SemVer and PEP 440 disagree on these: -1, -post.1 and -r1 come before the release in SemVer and after
# it in PEP 440, and -rc.1.dev.2 comes after -rc.1 in SemVer and before it in PEP 440.
_FIRST_FIELD = rf"(?=[A-Za-z])(?!(?i:post|rev|r)(?:-?[0-9]+)?{_FIELD_ENDS}){_FIELD}"
_LATER_FIELD = rf"(?!(?i:post|dev)[0-9]*{_FIELD_ENDS}){_FIELD}"
_SEMVER_SUFFIX = rf"-{_FIRST_FIELD}(?:\.{_LATER_FIELD}){{0,7}}"
_PEP_440_SUFFIX = rf"(?:\.?(?:alpha|beta|a|b|rc){_NUMBER})?(?:\.post{_NUMBER})?(?:\.dev{_NUMBER})?"
_BUILD = r"\+[0-9A-Za-z-]{1,64}(?:\.[0-9A-Za-z-]{1,64}){0,7}"
_NUMBERS = rf"{_NUMBER}(?:\.{_NUMBER}){{0,{MOST_NUMBERS - 1}}}"
VERSION_PATTERN = rf"{_NUMBERS}(?:{_SEMVER_SUFFIX}|{_PEP_440_SUFFIX})(?:{_BUILD})?"

_LONG_LABELS = {"a": "alpha", "b": "beta"}
# What a field, or the lack of one, starts with in a sort key.
_DEV, _END, _NUMERIC, _WORD, _FINAL, _POST = "012345"


@dataclass(frozen=True, eq=False)
class Version:
    """A version that keeps its spelling. Two spellings of one version are equal.

    The order is PEP 440's for its own spellings, and SemVer's for the rest, but that `dev` comes before
    every other label and `rc10` after `rc9`. Two builds of a version are unequal, and neither is lower.
    """

    text: str
    numbers: tuple[int, ...]
    fields: tuple[int | str, ...]
    """What follows the numbers, in lower case: ("beta", 2) for both 1.0b2 and 1.0-beta.2."""
    build: str
    """What follows the plus sign."""

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Read a version, less any leading `v`, or refuse one whose order is not clear."""
        bare = text.removeprefix("v")
        if not is_version(bare):
            raise UsageError(
                f"{text!r} is not a version that relkit can order: use dotted numbers, with a suffix "
                "as in 1.2.0-rc.1, 1.2.0-nightly.20260101, 1.2.0rc1, 1.2.0.post1 or 1.2.0+abcdef"
            )
        ordered, _, build = bare.partition("+")
        numbers = re.split(r"\.?[^0-9.]", ordered, maxsplit=1)[0]
        suffix = ordered.removeprefix(numbers).lstrip(".-")
        return cls(bare, tuple(map(int, numbers.split("."))), _fields(suffix.lower()), build)

    @property
    def is_prerelease(self) -> bool:
        """Whether it has any suffix but a post-release's."""
        return bool(self.fields) and (self.fields[0] != "post" or "dev" in self.fields)

    @cached_property
    def sort_key(self) -> str:
        """Text whose byte order is the order of versions. The installers compute the same."""
        numbers = self.numbers + (0,) * (MOST_NUMBERS - len(self.numbers))
        key = "".join(map(_padded, numbers))
        if not self.fields:
            return key + _FINAL
        return key + "".join(map(_field_key, self.fields)) + _END

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and (self.sort_key, self.build) == (other.sort_key, other.build)

    def __hash__(self) -> int:
        return hash(self.sort_key)

    def __lt__(self, other: "Version") -> bool:
        return self.sort_key < other.sort_key

    def __le__(self, other: "Version") -> bool:
        return self.sort_key <= other.sort_key

    def __str__(self) -> str:
        return self.text


def is_version(text: str) -> bool:
    """Tell whether a text, with no leading `v`, is a version that relkit can order."""
    return re.fullmatch(VERSION_PATTERN, text) is not None


def version_in_tag(tag: str, pattern: str) -> Version | None:
    """Return the version of a tag that fits a pattern such as `cli/v{version}`."""
    before, _, after = pattern.partition("{version}")
    if not (tag.startswith(before) and tag.endswith(after)):
        return None
    text = tag.removeprefix(before).removesuffix(after)
    if f"{before}{text}{after}" != tag or not is_version(text):
        return None
    return Version.parse(text)


def _fields(suffix: str) -> tuple[int | str, ...]:
    if not suffix:
        return ()
    words: list[str] = []
    for field in suffix.split("."):
        if numbered := re.fullmatch("([a-z]+)([0-9]+)", field):
            words += numbered.groups()
        else:
            words.append(field)
    words[0] = _LONG_LABELS.get(words[0], words[0])
    if len(words) == 1:
        words.append("0")
    return tuple(map(_number_or_word, words))


def _number_or_word(word: str) -> int | str:
    if word.isdigit():
        return int(word)
    return word


def _field_key(field: int | str) -> str:
    if isinstance(field, int):
        return _NUMERIC + _padded(field)
    if field == "dev":
        return _DEV
    if field == "post":
        return _POST
    # The mark sorts below every character of a word, so that `pre` comes before `preview`.
    return f"{_WORD}{field}!"


def _padded(number: int) -> str:
    return str(number).zfill(LONGEST_NUMBER)
