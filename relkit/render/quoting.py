"""One quoting filter for each language of the install files. What they write is ASCII."""

import re


def one_line(text: str) -> str:
    """Return prose with single spaces, and none of the control characters that a terminal obeys."""
    controls = {ord(letter): " " for letter in text if not letter.isprintable()}
    return " ".join(text.translate(controls).split())


def comment(text: str) -> str:
    """Escape text so that it stays on a comment's line."""
    return text.encode("unicode_escape").decode()


def sh(text: str) -> str:
    """Quote text as one word of a POSIX shell."""
    if re.fullmatch(r"[\n -~]*", text) and not re.search(r"['$`\\]|^~", text):
        return f"'{text}'"
    octal = re.sub(rb"[^A-Za-z0-9 .,:/_]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f"\"$(printf '{octal.decode()}')\""


def powershell(text: str) -> str:
    """Quote text as a PowerShell expression."""
    if re.fullmatch(r"[ -~]*", text):
        return "'" + text.replace("'", "''") + "'"
    # PowerShell reads curly quotes as quotes, and 5.1 has no escape for them in a string.
    escaped = re.sub("[^a-z ]", _as_utf16_escapes, text)
    return f"([regex]::Unescape('{escaped}'))"


def _as_utf16_escapes(letter: re.Match[str]) -> str:
    units = letter[0].encode("utf-16-be").hex(" ", 2).split()
    return "".join(rf"\u{unit}" for unit in units)


def ruby(text: str) -> str:
    """Quote text as a Ruby string in which nothing is interpolated."""
    escaped = re.sub(r'["\\]|#(?=[{$@])', r"\\\g<0>", text)
    return '"' + re.sub(r"[^ -~]", lambda letter: rf"\u{{{ord(letter[0]):x}}}", escaped) + '"'


FILTERS = {"one_line": one_line, "comment": comment, "sh": sh, "powershell": powershell, "ruby": ruby}
