"""Verifies a program that has no check of its own, by comparing its output with the baseline's."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .common import MOST_JSON_BYTES, Refusal, digest, read_json, replace_file
from .folder import Slot

MOST_LETTERS_SHOWN = 100


@contextmanager
def recording_files(slot: Slot) -> Iterator[None]:
    """Around a run, this stores a digest of each file to compare, which the next run overwrites."""
    paths = [Path(name) for name in slot.point.verify_files]
    before = [_stamp(path) for path in paths]
    yield
    if paths:
        # A file that the run left alone is an earlier run's, and proves nothing about this one.
        written = (p for p, old in zip(paths, before, strict=True) if _stamp(p) not in (None, old))
        replace_file(slot.file("files"), json.dumps({str(p): digest(p) for p in written}) + "\n")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_ctime_ns) if path.is_file() else None


def missing_output(slot: Slot) -> str:
    """What a finished run should have written and did not, or nothing."""
    for pattern in slot.point.verify_lines:
        if not _chosen_lines(slot, pattern):
            return f"no line of its output matches '{pattern}'"
    for name, content in _digests(slot):
        if content is None:
            return f"it did not write {name}"
    return ""


def difference(slot: Slot, baseline: Slot) -> str:
    """The first way in which a run's output differs from the baseline's, or nothing."""
    for pattern in slot.point.verify_lines:
        lines = _chosen_lines(slot, pattern), _chosen_lines(baseline, pattern)
        for ours, theirs in itertools.zip_longest(*lines):
            if ours != theirs:
                return f"it printed {_shown(ours)} where the baseline printed {_shown(theirs)}"
    for (name, content), (_, expected) in zip(_digests(slot), _digests(baseline), strict=False):
        if content != expected:
            return f"{name} differs from the baseline's"
    return ""


def _chosen_lines(slot: Slot, pattern: str) -> list[str]:
    """The matching lines, or only the groups of the pattern if it has any."""
    path = slot.file("out")
    if path.stat().st_size > MOST_JSON_BYTES:
        raise Refusal(f"{path}: too large for verify-lines; use verify-files")
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise Refusal(f"{slot.folder}: damaged: verify_lines '{pattern}': {error}") from None
    with open(path, encoding="utf-8-sig", errors="backslashreplace") as lines:
        matches = filter(None, (search(line.rstrip()) for line in lines))
        return [" ".join(m.groups("")) if m.re.groups else m.string for m in matches]


def _digests(slot: Slot) -> list[tuple[str, str | None]]:
    stored = read_json(slot.file("files")) if slot.point.verify_files else {}
    return [(name, stored.get(str(Path(name)))) for name in slot.point.verify_files]


def _shown(line: str | None) -> str:
    return "nothing more" if line is None else f"'{line[:MOST_LETTERS_SHOWN]}'"
