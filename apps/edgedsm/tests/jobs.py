"""Runs `edgedsm run` for end-to-end tests: `from jobs import run`.

CTest names the build tree in EDGEDSM_BUILD_DIR; without it, `build/` is used.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("EDGEDSM_BUILD_DIR", Path(__file__).parents[3] / "build"))
EDGEDSM = BUILD / "bin" / "edgedsm"
ACTOR = BUILD / "tests" / "actor"
HELPER = BUILD / "libexec/edgedsm/helpers/multiedge-open-socket"
# Only a hang reaches this, even on a loaded machine.
PATIENCE_S = 120
os.environ["PATH"] += ":/usr/sbin:/sbin"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    stats: dict | None


def wait_until(condition, what):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


class Job:
    """A running `edgedsm run ARGUMENTS...`, for a `with` block.

    `wrapper` is a command to start it under, and `env` adds to its environment.
    """

    def __init__(self, *arguments, stdin="", env=None, wrapper=(), command=EDGEDSM, stats=True):
        self._temporary = tempfile.TemporaryDirectory()
        self._folder = Path(self._temporary.name)
        self._nodes = {}
        self._mark = uuid.uuid4().hex
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("EDGEDSM_")}
        options = ["--stats", self._folder / "stats.json"] if stats else []
        (self._folder / "stdin").write_text(stdin)
        with (
            open(self._folder / "stdin") as source,
            open(self._folder / "stdout", "a") as out,
            open(self._folder / "stderr", "a") as err,
        ):
            self.process = subprocess.Popen(
                [str(word) for word in (*wrapper, command, "run", *options, *arguments)],
                stdin=source,
                stdout=out,
                stderr=err,
                env=inherited | {"TEST_JOB_MARK": self._mark} | (env or {}),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for process in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        self._temporary.cleanup()

    def output(self, stream="stdout"):
        return (self._folder / stream).read_text(errors="replace")

    def processes(self):
        """The environment of each live process of this job, by process id."""
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            try:
                entries = (path / "environ").read_text(errors="replace").split("\0")
            except OSError:
                continue
            if f"TEST_JOB_MARK={self._mark}" in entries:
                found[int(path.name)] = dict(e.split("=", 1) for e in entries if "=" in e)
        return found

    def wait_until(self, condition, what):
        """As `wait_until`, but fails at once if the job ends first."""

        def holds():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, f"the job ended before {what}:\n{self.output('stderr')}"
            return value

        return wait_until(holds, what)

    def node(self, number):
        """The process id of a node, once it has started."""

        def find():
            own = {
                p for p, env in self.processes().items() if env.get("EDGEDSM_NODE") == str(number)
            }
            return next((p for p in own if parent_of(p) not in own | {None}), None)

        if number not in self._nodes:
            self._nodes[number] = self.wait_until(find, f"node {number} had started")
        return self._nodes[number]

    def launcher(self):
        """The process that started the nodes. It lives in the namespace of the lab's switches."""
        return parent_of(self.node(0))

    def inside(self, process, *command, stdin=None):
        """Runs a command in the network namespace of one of the job's processes."""
        done = subprocess.run(
            [str(word) for word in (*entering(process), *command)],
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def stats(self):
        path = self._folder / "stats.json"
        return json.loads(path.read_text()) if path.exists() else None

    def finish(self, check=True, timeout=PATIENCE_S):
        """Waits for the end, asserts that no process is left and, with `check`, success."""
        try:
            status = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(PATIENCE_S)
            pytest.fail(f"the job hung:\n{self.output()}\n{self.output('stderr')}")
        result = Result(status, self.output(), self.output("stderr"), self.stats())
        assert not self.processes(), "the job left processes behind"
        assert status == 0 or not check, f"status {status}:\n{result.stdout}\n{result.stderr}"
        return result


def entering(process):
    """A wrapper that runs a command in the namespaces of a lab's process, and never the host's."""
    assert os.readlink(f"/proc/{process}/ns/net") != os.readlink("/proc/self/ns/net")
    return [sys.executable, "-S", Path(__file__).with_name("enter.py"), str(process)]


def parent_of(process):
    try:
        return int(Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[1])
    except OSError:
        return None


def run(*arguments, check=True, timeout=PATIENCE_S, **options):
    """Runs a job to its end, as in `run("-n", 4, "fft", "--verify").stats["verified"]`."""
    with Job(*arguments, **options) as job:
        return job.finish(check, timeout)


def assert_every_link_carried_frames(stats, link_type="packet"):
    for node in stats["nodes"]:
        assert node["links"]
        for link in node["links"]:
            assert link["type"] == link_type
            assert link["kernel"]["tx_frames"] > 0 and link["kernel"]["rx_frames"] > 0
            assert link["tx_frames"] > 0 and link["rx_frames"] > 0


def assert_counts_equal_the_kernels(stats):
    """For packet and pcap links. A veth counts a run that it passes whole as one frame."""
    header_bytes = 42
    for node in stats["nodes"]:
        for link in node["links"]:
            kernel = link["kernel"]
            joined = link["rx_run_frames"] - link["rx_runs"]
            uncut = link["tx_run_frames"] - link["tx_runs"] if link["runs"] == "whole" else 0
            assert (link["tx_frames"] - uncut, link["tx_bytes"] - header_bytes * uncut) == (
                kernel["tx_frames"],
                kernel["tx_bytes"],
            )
            assert link["rx_frames"] - joined + link["kernel_drops"] == kernel["rx_frames"]


def _lab_is_allowed():
    trial = ["unshare", "--map-root-user", "--net", "ip", "link", "set", "lo", "up"]
    return subprocess.run(trial, capture_output=True, check=False).returncode == 0


# Asked of the system and not of the command, so that a broken lab fails instead of being skipped.
needs_lab = pytest.mark.skipif(not _lab_is_allowed(), reason="user namespaces are not allowed here")
needs_avx2 = pytest.mark.skipif(
    " avx2 " not in Path("/proc/cpuinfo").read_text(), reason="this processor has no AVX2 to hide"
)
# With this variable, the C library chooses its functions as it would on an older processor.
HIDE_AVX2 = "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F,-AVX512VL"

needs_runs = pytest.mark.skipif(
    [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]] < [6, 2],
    reason="a packet socket takes runs from Linux 6.2 on",
)
