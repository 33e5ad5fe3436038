"""Shortens the paths in a label."""

import re
from collections.abc import Iterable

# A path, alone or as an option's value. One as short as ./solver or in/a.txt stays as it is.
PATH = re.compile(r"(-*[\w-]+=)?(/[^/]+(?:/[^/]+)*|[\w.~+-]+(?:/[^/]+){2,})")


def short_path(word: str, among: Iterable[str] = ()) -> str:
    """Keeps as many of the path's last parts as tell it from the other words."""
    found = PATH.fullmatch(word)
    if not found:
        return word
    others = {other.rpartition("=")[2] for other in among if other != word}
    parts = found[2].split("/")
    for kept in range(1, len(parts)):
        ending = "/".join(parts[-kept:])
        if not any(f"/{other}".endswith(f"/{ending}") for other in others):
            return (found[1] or "") + ending
    return word
