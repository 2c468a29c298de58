"""Bundles and trusted roots come as one JSON value, or as one a line."""

import json
import re
from typing import Any

from relkit.system.errors import InputError
from relkit.system.parsing import decode_text

MOST_DOCUMENTS = 1000

_CONTENT = re.compile(r"\S")


def json_documents(data: bytes, source: str) -> list[Any]:
    """At least one."""
    text, decoder, end = decode_text(data, source), json.JSONDecoder(), 0
    documents: list[Any] = []
    while start := _CONTENT.search(text, end):
        if len(documents) == MOST_DOCUMENTS:
            raise InputError(f"{source} holds more than the limit of {MOST_DOCUMENTS:,} JSON values")
        try:
            document, end = decoder.raw_decode(text, start.start())
        except RecursionError as error:
            raise InputError(f"{source} is nested too deeply") from error
        except ValueError as error:
            raise InputError(f"{source} is not valid JSON: {error}") from error
        documents.append(document)
    if not documents:
        raise InputError(f"{source} is empty")
    return documents
