"""`edgedsm sweep`: performs the runs that a folder lacks, one at a time."""

import ctypes
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from .command import Edgedsm, command_line
from .common import Refusal, counted, printable, replace_file, rounded
from .folder import Slot, claim
from .outputs import recording_files
from .plan import Plan, make_plan
from .results import Run, read_run, read_sweep
from .sweep_file import OUTPUT_SETTINGS, read_sweep_file
from .tidy import as_csv

PR_SET_PDEATHSIG = 1
# `edgedsm run` keeps the time limit itself. This much later, it is taken to hang.
GRACE_SECONDS = 60
TIMED_OUT = 124


def sweep(edgedsm: Edgedsm, file: Path, output: Path | None, quick: bool, retry: bool) -> int:
    """Without `output`, only checks the file and lists its points."""
    edgedsm.refuse_settings_in_environment()
    source = read_sweep_file(_find(file, edgedsm), quick, edgedsm.setting_names)
    plan = make_plan(source, edgedsm)
    if output is None:
        for point in plan.points:
            print(printable(f"{point.name}  {point.experiment or 'baseline'}: {point}"))
        print(f"{counted(len(plan.points), 'point')} x {counted(plan.repeats, 'repeat')}")
        return 0
    with sitting(edgedsm, plan, source.text, output) as runner:
        waiting = runner.waiting(retry)
        total = len(runner.slots)
        if done := total - len(waiting):
            print(f"edgedsm: resuming after {done} of {total} runs", file=sys.stderr)
        with progress_bar(total, done) as bar:
            for slot in waiting:
                runner.run(slot, bar)
    bad = read_sweep(output).left_out()
    print(f"edgedsm: {total - len(bad)} of {total} runs are good", file=sys.stderr)
    if bad:
        print(f"  see {output}/runs/*.err; --retry-failed repeats the others", file=sys.stderr)
    print(f"  next: edgedsm report {shlex.quote(str(output))} -o report.html", file=sys.stderr)
    return 1 if bad else 0


def _find(file: Path, edgedsm: Edgedsm) -> Path:
    folder = edgedsm.prefix / "share" / "edgedsm" / "sweeps"
    shipped = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    if str(file) in shipped and not file.is_file():
        return shipped[str(file)]
    if not file.exists():
        raise Refusal(f"there is no file '{file}'; the shipped sweeps are {', '.join(shipped)}")
    return file


def progress_bar(total: int, done: int = 0) -> tqdm:
    """It shows only on a terminal. Runs differ in length, so its estimate uses all of them."""
    return tqdm(total=total, initial=done, unit="run", smoothing=0, leave=False, disable=None)


class Runner:
    """Performs the runs of one folder."""

    def __init__(self, edgedsm: Edgedsm, plan: Plan, slots: list[Slot]) -> None:
        self.slots = slots
        self._edgedsm = edgedsm
        self._files = plan.files
        self._stamps = _stamps(plan.files)
        self._references: dict[str, int] = {}  # the exit status of those taken in this sitting

    def waiting(self, retry: bool) -> list[Slot]:
        for slot in self.slots if retry else []:
            if read_run(slot).status in ("failed", "unverified"):
                slot.set_aside()
        return [slot for slot in self.slots if read_run(slot).status == "missing"]

    def run(self, slot: Slot, bar: tqdm) -> None:
        bar.set_postfix_str(printable(str(slot.point)))
        slot.clear()
        if slot.point.reference and (status := self._take_reference(slot.reference())):
            cause = f"its reference run on one node failed; see {slot.reference().file('err')}"
            replace_file(slot.file("err"), f"{cause}\n")
            replace_file(slot.file("status"), f"{status}\n")
        else:
            self._run_to_end(slot)
        run = read_run(slot)
        bar.n += 1  # update() does not count where the bar is hidden
        if bar.disable or not run.usable:
            line = f"[{bar.n}/{bar.total}] {slot.point}: {_outcome(run)}"
            bar.write(printable(line), file=sys.stderr)

    def _take_reference(self, reference: Slot) -> int:
        """Gives its exit status. One that failed in an earlier sitting is tried again."""
        if reference.name not in self._references:
            is_there = reference.file("json").exists() and reference.exit_status() == 0
            self._references[reference.name] = 0 if is_there else self._run_to_end(reference)
        return self._references[reference.name]

    def _run_to_end(self, slot: Slot) -> int:
        with recording_files(slot):
            status = _perform(self._edgedsm, slot)
        if changed := _stamps(self._files) - self._stamps:
            slot.clear()
            raise Refusal(f"{min(changed)[0]} changed during the sweep, so it stops here")
        replace_file(slot.file("status"), f"{status}\n")
        return status


@contextmanager
def sitting(edgedsm: Edgedsm, plan: Plan, source: str, output: Path) -> Iterator[Runner]:
    """Holds the folder, and writes its table however the runs end."""
    with claim(output, plan, source, edgedsm.prefix) as folder:
        try:
            yield Runner(edgedsm, plan, folder.slots())
        finally:
            replace_file(output / "results.csv", as_csv(read_sweep(output)))


def _stamps(files: Iterable[Path]) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns if path.exists() else 0) for path in files}


def _outcome(run: Run) -> str:
    if not run.usable:
        return f"{run.status.upper()}: {run.reason}"
    return f"{rounded(run.metrics['roi_seconds'])} s{' projected' * run.projected}, {run.status}"


def _perform(edgedsm: Edgedsm, slot: Slot) -> int:
    point = slot.point
    settings = point.settings | {"quiet": "on", "timeout": str(point.timeout)}
    for name, ending in (OUTPUT_SETTINGS | {"stats": "json"}).items():
        if name == "stats" or name in settings:
            settings[name] = str(slot.file(ending).absolute())
    if point.reference:
        settings["reference"] = str(slot.reference().file("json").absolute())
    slot.clear()
    prctl = ctypes.CDLL(None).prctl
    with (
        open(point.stdin or os.devnull, "rb") as source,
        open(slot.file("out"), "wb") as out,
        open(slot.file("err"), "wb") as err,
    ):
        # In a session of its own, Ctrl-C reaches only the sweep and is not taken for a failed run.
        job = subprocess.Popen(
            [edgedsm.path, "run", *command_line(settings, point.words)],
            stdin=source,
            stdout=out,
            stderr=err,
            start_new_session=True,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)),
        )
        try:
            status = job.wait(point.timeout + GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            status = TIMED_OUT
        finally:
            job.kill()
            job.wait()
        os.fsync(out.fileno())
    return status if status >= 0 else 128 - status
