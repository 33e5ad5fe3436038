"""Errors, text and files, as every module uses them."""

import difflib
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import webencodings

Json = dict[str, Any]
MOST_JSON_BYTES = 256 << 20
JOINERS = "\u200c\u200d"  # invisible, but part of emoji and of some scripts


class Refusal(Exception):
    """The user's input cannot be used. The message names the cause and, if it can, the cure."""


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


def setting_name(written: str) -> str:
    return written.strip().lower().replace("_", "-")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters would act on a terminal, and XML forbids most of them."""
    return "".join(
        c if c.isprintable() or c in JOINERS else " " if c.isspace() else "\ufffd" for c in text
    )


def rounded(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    if abs(value) >= 999.5 or value == 0:
        return f"{value:.0f}"
    return f"{value:#.3g}".rstrip(".")


def in_bytes(size: float) -> str:
    for unit, suffix in ((1 << 30, "G"), (1 << 20, "M"), (1 << 10, "K")):
        if size >= unit and size % unit == 0:
            return f"{size / unit:.0f}{suffix}"
    return f"{size:.0f}"


def read_text(path: Path, most_bytes: int) -> str:
    """UTF-8, or UTF-16 with its byte order mark, with any line ends."""
    with open(path, "rb") as file:
        data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise Refusal(f"{path}: larger than the limit of {in_bytes(most_bytes)}iB")
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Json:
    try:
        # JSON has no NaN and no Infinity, which Python would let through.
        value = json.loads(read_text(path, MOST_JSON_BYTES), parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path}: not JSON: {error}") from None
    if not isinstance(value, dict):
        raise Refusal(f"{path}: expected a JSON object")
    return value


def digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replace_file(path: Path, content: str | bytes) -> None:
    """After a crash, `path` holds the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with open(draft, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
