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
from .common import Json, Refusal, read_json, replace_file
from .plan import MOST_RUNS, Plan, Point

FORMAT = 1
MANIFEST = "sweep.json"


@dataclass(frozen=True)
class Slot:
    """One repeat of one point, and its files."""

    folder: Path
    point: Point
    repeat: int

    @property
    def name(self) -> str:
        return f"{self.point.name}-{self.repeat}"

    def file(self, ending: str) -> Path:
        return self.folder / "runs" / f"{self.name}.{ending}"

    def exit_status(self) -> int | None:
        """None if the run has not finished."""
        if self.file("status").exists():
            try:
                return int(self.file("status").read_text())
            except ValueError:
                raise Refusal(f"{self.file('status')}: expected an exit status") from None
        # The sweep may have been killed just after the run. A failure may then be that kill's.
        stats = self.file("json")
        return 0 if stats.exists() and read_json(stats).get("failed") is False else None

    def clear(self) -> None:
        for ending in ("json", "out", "err"):
            self.file(ending).unlink(missing_ok=True)

    def set_aside(self) -> None:
        """Keeps a failed attempt, so that reports can say that there was one."""
        parent = self.folder / "retried"
        parent.mkdir(exist_ok=True)
        attempt = parent / f"{self.name}.{len(list(parent.glob(f'{self.name}.*'))) + 1}"
        attempt.mkdir()
        for ending in ("json", "out", "err", "status"):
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
        if stored.get("format") != FORMAT:
            raise Refusal(
                f"{path}: a sweep of format {stored.get('format')!r}, but this EdgeDSM reads "
                f"format {FORMAT}; use a later release"
            )
        schemas.require("sweep", stored, path / MANIFEST)
        fields = Point.__dataclass_fields__
        points = [Point(**{name: point[name] for name in fields}) for point in stored["points"]]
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
        return [Slot(self.path, point, repeat) for repeat in repeats for point in self.points]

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
        stored = {"format": FORMAT} | asdict(folder)
        del stored["path"]
        replace_file(path / MANIFEST, json.dumps(stored, indent=1) + "\n")
        replace_file(path / "source.toml", source)
        (path / "runs").mkdir(exist_ok=True)
        yield folder
    finally:
        os.close(lock)


def _origin(plan: Plan, prefix: Path) -> Json:
    origin: Json = {
        "the host": platform.node(),
        "the kernel": platform.release(),
        "the number of cores": len(os.sched_getaffinity(0)),
    }
    for path in sorted(plan.files):
        name = path.relative_to(prefix) if path.is_relative_to(prefix) else path
        with open(path, "rb") as file:
            origin[f"the file {name}"] = hashlib.file_digest(file, "sha256").hexdigest()
    return origin


def _refuse_mixing(old: Folder, new: Folder) -> None:
    def refuse(cause: str) -> None:
        raise Refusal(f"{old.path}: cannot resume, as {cause}; undo that, or name a new folder")

    for before, now in zip(old.points, new.points, strict=False):
        if replace(before, timeout=now.timeout) != now:
            if str(before) != str(now):
                refuse(f"the sweep had {before} where it now has {now}")
            refuse(f"the name, verify or baseline of the experiment with {now} has changed")
    if len(old.points) != len(new.points):
        refuse(f"the sweep had {len(old.points)} points and now has {len(new.points)}")
    if new.repeats < old.repeats:
        refuse(f"repeats fell from {old.repeats} to {new.repeats}")
    for name, value in old.origin.items():
        if new.origin.get(name) != value:
            refuse(f"{name} has changed since its first run")
