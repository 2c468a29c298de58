"""A repository's branches and tags, and what they say of a commit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_VERSION = re.compile(r"[vV]?(?P<numbers>[0-9]{1,18}(\.[0-9]{1,18})*)(?P<suffix>[-+][\w.+-]+)?", re.ASCII)

_TAGS, _BRANCHES, _PEELED = "refs/tags/", "refs/heads/", "^{}"


@dataclass(frozen=True)
class Refs:
    commits: Mapping[str, str]
    """By the ref's full name. For an annotated tag, the commit and not the tag's own object."""
    annotated: Mapping[str, str]
    """The commits by their tag objects, which the runner accepts in a commit's place."""

    @classmethod
    def parse(cls, listing: str) -> "Refs":
        """From what `git ls-remote` prints."""
        rows = (line.partition("\t") for line in listing.split("\n"))
        listed = {name: sha for sha, _, name in rows if name.startswith((_TAGS, _BRANCHES))}
        commits = {
            name: listed.get(name + _PEELED, sha) for name, sha in listed.items() if _PEELED not in name
        }
        return cls(commits, {listed[name]: sha for name, sha in commits.items() if listed[name] != sha})

    def tag(self, name: str) -> str | None:
        return self.commits.get(_TAGS + name)

    def branch(self, name: str) -> str | None:
        return self.commits.get(_BRANCHES + name)

    def meanings(self, ref: str) -> set[str]:
        """The commits that a ref may stand for: two where a tag and a branch share its name."""
        return {commit for commit in (self.commits.get(ref), self.tag(ref), self.branch(ref)) if commit}

    def label(self, commit: str, ref: str) -> str | None:
        """The most exact version among the commit's tags, or else the branch or tag that led to it."""
        asked = _short_name(ref)
        tags = (
            _short_name(name)
            for name, sha in self.commits.items()
            if sha == commit and name.startswith(_TAGS)
        )
        ranked = [(rank, tag) for tag in tags if (rank := _exactness(tag, asked))]
        if ranked:
            return max(ranked)[1]
        return asked if self.meanings(ref) else None


def names_version(word: str) -> bool:
    """Whether a word of a comment is a version, and not just a number or a date."""
    match = _VERSION.fullmatch(word)
    return match is not None and (word[0] in "vV" or "." in match["numbers"])


def _short_name(ref: str) -> str:
    return ref.removeprefix(_TAGS) if ref.startswith(_TAGS) else ref.removeprefix(_BRANCHES)


def _exactness(tag: str, asked: str) -> tuple[bool, int, bool, bool, list[int]] | None:
    # In a repository that tags several things, `lint/v1` leads to `lint/v1.2.3` and not to `v9.0.0`.
    stem = asked.rstrip("0123456789.")
    family = "" if stem == asked or _VERSION.fullmatch(asked) else stem
    in_family = tag.startswith(family)
    match = _VERSION.fullmatch(tag.removeprefix(family))
    if not match:
        return None
    numbers = [int(number) for number in match["numbers"].split(".")]
    return in_family, min(len(numbers), 3), f"{tag}.".startswith(f"{asked}."), not match["suffix"], numbers
