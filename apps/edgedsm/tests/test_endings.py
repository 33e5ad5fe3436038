"""A job ends as a whole, says why, and leaves nothing behind.

`Job.finish` asserts that no process is left. Nodes that `hang` ignore SIGINT and SIGTERM.
"""

import os
import pty
import select
import signal
import subprocess
from pathlib import Path

import pytest

from jobs import ACTOR, EDGEDSM, PATIENCE_S, Job, needs_lab, run, wait_until

# Each node leaves a daemon in a session of its own, then hangs.
WITH_DAEMON = ("sh", "-c", f"(setsid sleep 300 &); exec {ACTOR} hang")


def await_hanging(job, nodes=2):
    job.wait_until(lambda: job.output().count("hanging") == nodes, "all nodes hung")


@pytest.mark.parametrize("nodes", [1, 5])
def test_exchanges_of_any_length_reach_every_node(nodes):
    result = run("-n", nodes, ACTOR, "exchange=0", "exchange=200000", "exchange=3", "report={}")
    assert result.stats["failed"] is False


def test_programs_may_join_one_after_another():
    script = f"{ACTOR} exchange=1 report={{}} && {ACTOR} exchange=2 'report={{\"workers\":7}}'"
    assert [node["workers"] for node in run("sh", "-c", script).stats["nodes"]] == [7, 7]


@pytest.mark.parametrize(
    ("steps", "status", "cause"),
    [
        (["1:raise=11", "hang"], 139, "node 1 was killed by SIGSEGV"),
        (["2:raise=9", "hang"], 137, "node 2 was killed by SIGKILL"),
        (["report={}", "2:raise=6", "hang"], 134, "node 2 was killed by SIGABRT"),
        (["1:fail=out of {0} %s", "hang"], 1, "node 1: out of {0} %s"),
        (["1:exit=0", "hang"], 1, "node 1 exited with status 0 in the middle of the job"),
        (["0:exit=7", "hang"], 7, "node 0 exited with status 7 in the middle of the job"),
        (["1:report={}", "1:exit=0", "exchange=1"], 1, "node 1 ended while other nodes waited"),
        (["report={}", "0:exit=5", "exit=6"], 5, "node 0 exited with status 5"),
        (["report={}", "2:exit=6"], 6, "node 2 exited with status 6"),
        (["report={}", "1:report=[1"], 1, "node 1 sent a report that cannot be read"),
        (['report={"verified":false}'], 1, "node 0: the program's check failed"),
    ],
)
def test_a_failure_names_its_node_and_cause(steps, status, cause):
    result = run("-n", 3, ACTOR, *steps, check=False)
    assert result.status == result.stats["exit_status"] == status
    assert result.stderr.splitlines()[-1].startswith("edgedsm: " + cause)
    assert result.stats["failed"] is True
    assert result.stats["failure"].startswith(cause)


def test_programs_that_never_join_all_run_to_their_end():
    script = '[ "$EDGEDSM_NODE" = 0 ] || sleep 0.3; echo "$EDGEDSM_NODE"'
    assert sorted(run("-n", 3, "sh", "-c", script).stdout.split()) == ["0", "1", "2"]


def test_one_that_fails_without_joining_ends_the_others():
    result = run("sh", "-c", '[ "$EDGEDSM_NODE" = 0 ] || exit 9; sleep 300', check=False)
    assert result.status == 9
    assert "node 1 exited with status 9" in result.stderr


def test_a_good_end_leaves_no_daemon():
    assert run("sh", "-c", "setsid sleep 300 &").status == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_job(number):
    with Job(*WITH_DAEMON, wrapper=["env", "--default-signal"]) as job:
        await_hanging(job)
        job.process.send_signal(number)
        result = job.finish(check=False)
    assert result.status == 128 + number
    assert f"interrupted by {number.name}" in result.stderr


def test_sigquit_reaches_each_node_before_the_end():
    with Job(ACTOR, "hang") as job:
        await_hanging(job)
        job.process.send_signal(signal.SIGQUIT)
        result = job.finish(check=False)
    assert result.status == 131
    assert result.stderr.count("asked to quit") == 2


def test_a_timeout_asks_each_node_to_quit():
    result = run("--timeout", 2, ACTOR, "hang", check=False)
    assert result.status == 124
    assert result.stderr.count("asked to quit") == 2
    assert "--timeout 2 s" in result.stderr
    assert result.stats["run_seconds"] >= 2.5


@needs_lab
@pytest.mark.parametrize("victim", ["command", "launcher"])
def test_sigkill_leaves_no_process_or_namespace(victim):
    """A namespace outlives its processes only if it is mounted."""
    with Job(*WITH_DAEMON) as job:
        await_hanging(job)
        namespaces = {os.readlink(f"/proc/{process}/ns/net") for process in job.processes()}
        assert len(namespaces - {os.readlink("/proc/self/ns/net")}) == 3
        mounts = Path("/proc/self/mountinfo").read_text()
        assert [name for name in namespaces if name in mounts] == []
        assert "lab0" not in Path("/proc/self/net/dev").read_text()
        os.kill(job.process.pid if victim == "command" else job.launcher(), signal.SIGKILL)
        job.process.wait(PATIENCE_S)
        wait_until(lambda: not job.processes(), "the job's processes had ended")
        assert "killed" in job.output("stderr")


def test_a_terminal_shows_life_and_ctrl_c_ends_the_job():
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", "env", "TERM=xterm", EDGEDSM, "run", "sleep", "300"]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
    screen = bytearray()

    def shows(text):
        if select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return text in screen

    try:
        wait_until(lambda: shows(b"[running "), "the terminal showed a sign of life")
        os.write(keyboard, b"\x03")
        wait_until(lambda: shows(b"interrupted by SIGINT"), "the interruption was named")
        assert process.wait(PATIENCE_S) == -signal.SIGINT
    finally:
        process.kill()
        os.close(keyboard)
        os.close(terminal)
