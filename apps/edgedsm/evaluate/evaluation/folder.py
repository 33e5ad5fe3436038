"""A sweep's folder. It is a stored format: see docs/sweeps.md before changing what is written."""

import fcntl
import hashlib
import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import schemas
from .common import Json, Refusal, digest, read_json, replace_file
from .plan import MOST_RUNS, Plan, Point

FORMAT = 2
# What format 2 added to a point. A sweep that uses none of it is still stored in format 1.
LATER_FIELDS = ("filled", "stdin", "verify_lines", "verify_files", "regions", "reference")
RUN_FILES = ("json", "out", "err", "files")
MANIFEST = "sweep.json"


@dataclass(frozen=True)
class Slot:
    """One repeat of one point, and its files."""

    folder: Path
    point: Point
    repeat: int
    baseline: "Slot | None" = None  # the first run of the point's baseline

    @property
    def name(self) -> str:
        return f"{self.point.name}-{self.repeat}"

    def file(self, ending: str) -> Path:
        return self.folder / "runs" / f"{self.name}.{ending}"

    def reference(self) -> "Slot":
        """The run on one node that this projection needs. Equal references share their files."""
        point = self.point
        identity = json.dumps([point.words, point.stdin, point.reference], sort_keys=True)
        name = f"reference-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        run = Point(name, "", point.words, point.reference, [], False, point.timeout)
        return Slot(self.folder, replace(run, stdin=point.stdin), 1)

    def exit_status(self) -> int | None:
        """None if the run has not finished."""
        if self.file("status").exists():
            try:
                return int(self.file("status").read_text())
            except ValueError:
                raise Refusal(f"{self.file('status')}: expected an exit status") from None
        if self.point.verify_files and not self.file("files").exists():
            return None
        # The sweep may have been killed just after the run. A failure may then be that kill's.
        stats = self.file("json")
        return 0 if stats.exists() and read_json(stats).get("failed") is False else None

    def clear(self) -> None:
        for ending in RUN_FILES:
            self.file(ending).unlink(missing_ok=True)

    def set_aside(self) -> None:
        """Keeps a failed attempt, so that reports can say that there was one."""
        parent = self.folder / "retried"
        parent.mkdir(exist_ok=True)
        attempt = parent / f"{self.name}.{len(list(parent.glob(f'{self.name}.*'))) + 1}"
        attempt.mkdir()
        for ending in (*RUN_FILES, "status"):
            if self.file(ending).exists():
                self.file(ending).rename(attempt / self.file(ending).name)


@dataclass(frozen=True)
class Folder:
    path: Path
    title: str
    repeats: int
    points: list[Point]
    origin: Json  # the machine, and a digest of each file that the results depend on

    @staticmethod
    def open(path: Path) -> "Folder":
        stored = read_json(path / MANIFEST)
        if stored.get("format") not in range(1, FORMAT + 1):
            raise Refusal(
                f"{path}: a sweep of format {stored.get('format')!r}, but this EdgeDSM reads "
                f"formats up to {FORMAT}; use a later release"
            )
        schemas.require("sweep", stored, path / MANIFEST)
        fields = Point.__dataclass_fields__
        points = [
            Point(**{k: point[k] for k in fields if k in point}) for point in stored["points"]
        ]
        for damaged, cause in [
            (len(points) * stored["repeats"] > MOST_RUNS, f"it has more than {MOST_RUNS} runs"),
            (len({point.name for point in points}) < len(points), "two points have one name"),
            (not any(point.experiment for point in points), "no point has an experiment"),
        ]:
            if damaged:
                raise Refusal(f"{path / MANIFEST}: damaged: {cause}")
        return Folder(path, stored["title"], int(stored["repeats"]), points, stored["origin"])

    def slots(self) -> list[Slot]:
        """In the order of running: each repeat of the whole sweep before the next."""
        repeats = range(1, self.repeats + 1)
        first = {point.name: Slot(self.path, point, 1) for point in self.points}
        return [
            Slot(self.path, point, repeat, first.get(point.baseline or ""))
            for repeat in repeats
            for point in self.points
        ]

    def retries(self) -> int:
        return len(list(self.path.glob("retried/*")))


@contextmanager
def claim(path: Path, plan: Plan, source: str, prefix: Path) -> Iterator[Folder]:
    """Starts a folder or takes one up again, and keeps other sweeps out of it meanwhile."""
    path.mkdir(parents=True, exist_ok=True)
    lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"{path}: another sweep is running there") from None
        folder = Folder(path, plan.title, plan.repeats, plan.points, _origin(plan, prefix))
        if (path / MANIFEST).exists():
            _refuse_mixing(Folder.open(path), folder)
        elif any(not entry.name.startswith(".") for entry in path.iterdir()):
            raise Refusal(f"{path}: holds files but no sweep; name a new or empty folder")
        replace_file(path / MANIFEST, json.dumps(_manifest(folder), indent=1) + "\n")
        replace_file(path / "source.toml", source)
        (path / "runs").mkdir(exist_ok=True)
        yield folder
    finally:
        os.close(lock)


def _manifest(folder: Folder) -> Json:
    stored = asdict(folder)
    del stored["path"]
    points = [
        {name: value for name, value in point.items() if value or name not in LATER_FIELDS}
        for point in stored["points"]
    ]
    is_later = any(name in point for point in points for name in LATER_FIELDS)
    return {"format": FORMAT if is_later else 1} | stored | {"points": points}


def _origin(plan: Plan, prefix: Path) -> Json:
    origin: Json = {
        "the host": platform.node(),
        "the kernel": platform.release(),
        "the number of cores": len(os.sched_getaffinity(0)),
    }
    for path in sorted(plan.files):
        name = path.relative_to(prefix) if path.is_relative_to(prefix) else path
        origin[f"the file {name}"] = digest(path)
    return origin


def _refuse_mixing(old: Folder, new: Folder) -> None:
    def refuse(cause: str) -> None:
        raise Refusal(f"{old.path}: cannot resume, as {cause}; undo that, or name a new folder")

    for before, now in zip(old.points, new.points, strict=False):
        if replace(before, timeout=now.timeout) != now:
            if str(before) != str(now):
                refuse(f"the sweep had {before} where it now has {now}")
            keys = "name, stdin, regions, verify or baseline"
            refuse(f"the {keys} of the experiment with {now} has changed")
    if len(old.points) != len(new.points):
        refuse(f"the sweep had {len(old.points)} points and now has {len(new.points)}")
    if new.repeats < old.repeats:
        refuse(f"repeats fell from {old.repeats} to {new.repeats}")
    for name, value in old.origin.items():
        if new.origin.get(name) != value:
            refuse(f"{name} has changed since its first run")
