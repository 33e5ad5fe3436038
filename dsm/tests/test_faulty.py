"""When a program is wrong, the job ends and says why."""

import re
import signal
from pathlib import Path

import pytest

from jobs import BUILD, Job, needs_lab, run

FAULTY = BUILD / "tests" / "dsm-faulty"
BOTH_VMS = pytest.mark.parametrize("vm", ["auto", "mprotect"])


def failing(name, *options):
    result = run(*options, FAULTY, name, check=False)
    assert result.status != 0
    assert "done" not in result.stdout
    return result


@BOTH_VMS
def test_a_null_dereference_names_node_signal_and_function(vm):
    message = failing("null", "-n", 3, "--vm", vm).stderr
    assert re.search(r"node 2: SIGSEGV .* at address 0x0 in worker 2", message)
    assert "dereference_null" in message and "overflow" not in message


@pytest.mark.parametrize(
    ("name", "frame"), [("unmapped-code", "call_unmapped_code"), ("damaged-stack", "dsm-faulty[")]
)
def test_a_crash_is_reported_once_though_its_backtrace_meets_no_code(name, frame):
    message = failing(name, "-n", 1).stderr
    assert message.count("backtrace:") == 1 and frame in message


@BOTH_VMS
def test_the_handler_that_main_installed_runs_on_any_node(vm):
    result = failing("null-with-handler", "--vm", vm)
    assert (result.status, result.stdout) == (7, "handler on node 1 sees 5\n")
    assert "node 1: SIGSEGV" in result.stderr


@BOTH_VMS
def test_the_programs_own_handlers_and_masks_do_not_break_the_dsm(vm):
    assert run("-n", 3, "-t", 2, "--vm", vm, FAULTY, "own-handlers").stdout == "done\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("stack-overflow", r"node 1: stack overflow in worker 1"),
        ("abort", r"node 1: SIGABRT"),
        ("lock-twice", r"locked again by the worker that holds it"),
        ("unlock-of-anothers", r"node 1.*unlock of lock 0x\w+, which is not held"),
        ("double-free", r"node 1.*double free"),
        ("free-of-private", r"not in the shared heap"),
        ("join-nobody", r"worker 5 was not started"),
        ("too-many-workers", r"from 1 to 1024"),
        ("occupied", r"shared range .* is already occupied"),
    ],
)
def test_misuse_is_named(name, cause):
    assert re.search(cause, failing(name).stderr)


def test_a_full_heap_is_named():
    message = failing("touch-two-gib", "--heap", "1G").stderr
    assert re.search(
        r"node 1.*out of shared memory: 2147483648 bytes asked for as too much", message
    )


@pytest.mark.parametrize("options", ["-n 1", "-n 2 --protocol sc"])
def test_a_node_that_cannot_evict_says_that_it_has_touched_too_much(options):
    message = failing("touch-two-gib", *options.split(), "--memory", "64M").stderr
    assert re.search(r"out of memory: the program has touched \d+ MiB", message)


@needs_lab
@pytest.mark.parametrize(
    ("controller", "mock"),
    [
        ("", "echo MemAvailable: 20480 kB >meminfo; mount --bind meminfo /proc/meminfo"),
        ("0::", "echo 31457280 >memory.max; echo 10485760 >memory.current"),
        (
            ":memory:",
            "mkdir memory; cd memory; echo 31457280 >memory.limit_in_bytes;"
            " echo 10485760 >memory.usage_in_bytes",
        ),
    ],
)
def test_a_host_or_control_group_that_is_nearly_full_is_named(controller, mock):
    if controller not in Path("/proc/self/cgroup").read_text():
        pytest.skip("this host lacks that version of control groups")
    script = f'mount -t tmpfs mock /sys/fs/cgroup; (cd /sys/fs/cgroup; {mock}); exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "-"]
    message = run("-n", 1, FAULTY, "touch-two-gib", wrapper=wrapper, check=False).stderr
    assert re.search(r"out of memory: .* the machine has 20 MiB left", message)
    message = run("-n", 2, FAULTY, "touch-two-gib", wrapper=wrapper, check=False).stderr
    assert "does not fit on all nodes together" in message


def test_a_deadlock_says_who_waits_for_what_and_who_holds_it():
    message = failing("lock-cycle", "-n", 3).stderr
    first = re.search(r"(0x\w+) is `first_lock`", message)[1]
    second = re.search(r"(0x\w+) is `second_lock`", message)[1]
    for line in [
        f"node 0: worker 0 holds lock {first}",
        f"node 0: worker 0 waits for lock {second}",
        f"node 1: worker 1 holds lock {second}",
        f"node 1: worker 1 waits for lock {first}",
        "node 2: worker 2 waits for barrier",
        "deadlock",
    ]:
        assert line in message


def test_sigquit_says_who_waits_for_what():
    with Job(FAULTY, "never-ends") as job:
        job.wait_until(lambda: "asleep" in job.output(), "the lock was taken")
        job.process.send_signal(signal.SIGQUIT)
        result = job.finish(check=False)
    assert result.status != 0
    assert "node 1: worker 1 is running" in result.stderr
    assert "node 1: worker 1 holds lock" in result.stderr
    assert "node 0: worker 0 " in result.stderr


def test_exit_in_any_worker_ends_the_job_with_its_status():
    result = failing("exit-in-a-worker", "-n", 3, "-t", 2)
    assert result.status == 42
    assert result.stdout == "unfinished line exit handler on node 0 sees 9\n"


def test_exit_in_every_worker_at_once():
    result = failing("exit-in-every-worker", "-n", 3, "-t", 3)
    assert result.status == 3
    assert len(result.stats["nodes"]) == 3 and all("dsm" in node for node in result.stats["nodes"])


@pytest.mark.parametrize(
    ("on_node_1", "cause"),
    [
        (f'exec "{BUILD}/tests/dsm-working" statics', "node 1 runs a different binary"),
        ("export LD_PRELOAD=libresolv.so.2", "node 1 has libresolv.so.2 (build ID "),
        ("export EDGEDSM_BLOCK=8K", "node 1 has different settings"),
    ],
)
def test_nodes_that_differ_are_named(on_node_1, cause):
    script = f'if [ "$EDGEDSM_NODE" = 1 ]; then {on_node_1}; fi; exec "$0" nothing'
    result = run("sh", "-c", script, FAULTY, check=False)
    assert result.status != 0 and cause in result.stderr


@pytest.mark.parametrize(
    ("options", "env"), [(["--copy-mode", "nocp"], {}), ([], {"EDGEDSM_COPY_MODE": "NoCP"})]
)
def test_a_copy_mode_that_drops_data_is_refused(options, env):
    result = run(*options, "fft", "-m10", env=env, check=False)
    assert result.status != 0 and result.stdout == ""
    assert "--copy-mode nocp drops the data of large writes" in result.stderr
