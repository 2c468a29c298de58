"""One quoting filter for each language of the install files. What they write is ASCII."""

import re


def one_line(text: str) -> str:
    """Prose with single spaces, and none of the control characters that a terminal obeys."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def comment(text: str) -> str:
    return text.encode("unicode_escape").decode()


def sh(text: str) -> str:
    if re.fullmatch(r"[\n -~]*", text) and not re.search(r"['$`\\]|^~", text):
        return f"'{text}'"
    octal = re.sub(rb"[^A-Za-z0-9 .,:/_]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f"\"$(printf '{octal.decode()}')\""


def powershell(text: str) -> str:
    if re.fullmatch(r"[ -~]*", text):
        return "'" + text.replace("'", "''") + "'"
    # PowerShell reads curly quotes as quotes, and 5.1 has no escape for them in a string.
    units = text.encode("utf-16-be").hex(" ", 2).split()
    escaped = (
        chr(int(unit, 16)) if re.fullmatch("00[67][1-9]|0020", unit) else rf"\u{unit}" for unit in units
    )
    return f"([regex]::Unescape('{''.join(escaped)}'))"


def ruby(text: str) -> str:
    escaped = re.sub(r'["\\]|#(?=[{$@])', r"\\\g<0>", text)
    return '"' + re.sub(r"[^ -~]", lambda letter: rf"\u{{{ord(letter[0]):x}}}", escaped) + '"'


FILTERS = {"one_line": one_line, "comment": comment, "sh": sh, "powershell": powershell, "ruby": ruby}
