"""Walks JSON documents and makes changed copies of them. A path is a tuple of keys and indexes."""

import copy
from base64 import b64encode


def at(value, path):
    for step in path:
        value = value[step]
    return value


def paths_in(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [each for key, child in children for each in [(*path, key), *paths_in(child, (*path, key))]]


def with_value(document, path, value):
    changed = copy.deepcopy(document)
    at(changed, path[:-1])[path[-1]] = value
    return changed


def with_bit_flipped(data, position):
    changed = bytearray(data)
    changed[position // 8] ^= 1 << position % 8
    return bytes(changed)


def flipped(data, position):
    """In base64, as a bundle holds it."""
    return b64encode(with_bit_flipped(data, position)).decode()
