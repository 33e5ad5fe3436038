"""`edgedsm run --hosts`, against real ssh daemons."""

import hashlib
import json
import os
import shutil
import signal

import pytest

from jobs import ACTOR, BUILD, EDGEDSM, parent_of, run, wait_until
from sites import NICS

TWO = "alpha nics=a0\nbeta nics=b1\n"


def hanging(job, nodes):
    job.wait_until(lambda: job.output().count("hanging") == nodes, "every node hung")


@pytest.mark.parametrize(
    "text",
    [
        b"one slots=2\ntwo\n",
        b"one:2\ntwo:1",
        b"one\ntwo\nONE\n",
        b"\xef\xbb\xbf# ours\r\n\r\n\tone  Slots = 2 max_slots=8 # big\r\ntwo cpu=1\r\n",
        "one:2\r\ntwo\r\n".encode("utf-16"),
        "\ufeff# caf\xe9 \U0001f527\none\xa0slots=2\ntwo".encode("utf-16-be"),
        "# caf\xe9\none:2\ntwo".encode("latin-1"),
        b"me@one:2\r[::1]:1\r",
        b"head slots=0\nspare:0\none user=me slots=2\ntwo user-name=me",
        b"// ours\none max-slots=2 /* old:\nthree\n*/ two count_max=4 count=1",
        b"^three\none:2\nme@three slots=9\nfour\ntwo\n^FOUR",
    ],
)
def test_host_file_forms_give_the_same_slots(tmp_path, text):
    (tmp_path / "hosts").write_bytes(text)
    result = run("--hosts", tmp_path / "hosts", "-n", 4, "true", check=False)
    assert result.status == 2
    assert "has slots for 3;" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("two slots=-1", "slots from 0 to"),
        ("two:many", "slots from 0 to"),
        ("two slots=3 max_slots=2", "more slots than max_slots"),
        ("you@two user=me", "user twice"),
        ("two user=-oProxyCommand", "expected a user"),
        ("+n1", "a scheduler's allocation"),
        ("rank 0=two slot=1", "a rank file"),
        ("two /* the end", "no */"),
        ("two:2 slots=2", "slots twice"),
        ("two three", "one host a line"),
        ("-oProxyCommand=true", "expected a host"),
        ("two;true", "expected a host"),
        ("two nics=a,,b", "between every two commas"),
        ("one nics=y", "an earlier line gives this host 'x'"),
    ],
)
def test_a_bad_line_is_quoted_with_its_number(tmp_path, line, cause):
    (tmp_path / "hosts").write_text(f"one nics=x\r\n\r\n{line}\r\n")
    result = run("--hosts", tmp_path / "hosts", "-n", 100, "true", check=False)
    assert result.status == 2
    assert f"hosts:3: '{line}': " in result.stderr and cause in result.stderr


def test_other_launchers_keys_are_honoured_or_noted_once(site):
    hosts = "void slots=0\nalpha binding=core user=tester\nbeta:1 binding=user:0,1 sockets=2"
    result = site.run("--nics", "x", "hostname", hosts=hosts)
    assert sorted(result.stdout.split()) == ["alpha", "beta"]
    assert result.stats["config"]["hosts"] == ["tester@alpha", "beta"]
    assert result.stderr.count(":2: binding= is ignored") == result.stderr.count("binding=") == 1
    assert ":3: sockets= is ignored" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "hosts", "cause"),
    [
        ([], "alpha\nbeta\n", "name the interfaces of host alpha"),
        ([], "# none\n", "names no host"),
        ([], "alpha slots=0\n", "names no host with a slot"),
        ([], "alpha:129\n", "at most 128 nodes"),
        (["--loss", "0.1"], TWO, "--loss sets up the lab"),
        (["--export", "NOT_SET_HERE"], TWO, "'NOT_SET_HERE' is not"),
    ],
)
def test_what_cannot_run_is_refused(site, arguments, hosts, cause):
    result = site.run(*arguments, "true", hosts=hosts, check=False)
    assert result.status == 2 and cause in result.stderr


def test_nodes_fill_the_slots_and_report_over_ssh(site):
    steps = ["place", "exchange=100000", 'report={"network": {"data_frames": 5}}']
    result = site.run("-n", 4, "--nics", "x", ACTOR, *steps, hosts="alpha:2\nbeta\ngamma:4\nvoid")
    assert sorted(result.stdout.splitlines()) == [
        "0 of 4, 0 of 2 here",
        "1 of 4, 1 of 2 here",
        "2 of 4, 0 of 1 here",
        "3 of 4, 0 of 1 here",
    ]
    assert result.stats["config"]["hosts"] == ["alpha", "alpha", "beta", "gamma"]
    assert result.stats["totals"]["data_frames"] == 20


def test_arguments_variables_and_folder_arrive_unchanged(site):
    arguments = ["a b", "", "it's", '"$HOME"', "`id`;*", "line\nbreak", "\\", "-n", "é"]
    script = """import json, os, sys
print(json.dumps([os.uname().nodename, os.getcwd(), os.environ["EDGEDSM_NICS"],
    os.environ["WANTED"], "UNWANTED" in os.environ, sys.argv[1:]]))"""
    result = site.run(
        *("--export", "WANTED", "python3", "-Sc", script, *arguments),
        hosts=TWO,
        env={"WANTED": "x='y z'", "UNWANTED": "1"},
        under=["env", "-C", site.folder],
    )
    assert sorted(map(json.loads, result.stdout.splitlines())) == [
        [host, str(site.folder), nic, "x='y z'", False, arguments]
        for host, nic in (("alpha", "a0"), ("beta", "b1"))
    ]


def test_node_0_reads_stdin_and_both_streams_come_back(site):
    text = "".join(f"{number}\n" for number in range(600000))
    script = 'cat; echo "said $EDGEDSM_NODE" >&2'
    result = site.run("sh", "-c", script, hosts=TWO, stdin=text)
    assert hashlib.sha256(result.stdout.encode()).digest() == hashlib.sha256(text.encode()).digest()
    assert sorted(result.stderr.splitlines()) == ["said 0", "said 1"]


@pytest.mark.parametrize("source", ["", "cat |"], ids=["file", "pipe"])
def test_input_that_node_0_does_not_read_is_left_for_the_next_command(site, source):
    text = "".join(f"{number}\n" for number in range(100000))
    under = ["sh", "-c", f'{source} {{ "$@"; echo and; cat; }}', "-"]
    reading = ["dd", "bs=1000", "count=201", "iflag=fullblock", "status=none"]
    result = site.run(*reading, hosts="alpha", stdin=text, under=under)
    assert result.stdout.split("and\n") == [text[:201000], text[201000:]]


def test_node_0_reads_a_pipe_to_its_end(site):
    under = ["sh", "-c", 'seq 100000 | "$@"', "-"]
    assert site.run("wc", "-l", hosts="alpha", under=under).stdout == "100000\n"


def test_hosts_get_the_commands_stack_limit_if_theirs_is_lower(site):
    under = ["prlimit", f"--stack={100 << 20}:"]
    assert site.run("sh", "-c", "ulimit -s", hosts="alpha", under=under).stdout == "102400\n"


def test_a_closed_stdout_ends_the_job(site):
    under = ["bash", "-o", "pipefail", "-c", '"$@" | head -n 1', "-"]
    result = site.run("seq", 100000000, hosts=TWO, under=under, check=False)
    assert (result.status, result.stdout) == (128 + signal.SIGPIPE, "1\n")


@pytest.mark.parametrize(
    ("step", "status", "cause"),
    [
        ("1:exit=7", 7, "node 1 on host beta exited with status 7"),
        ("1:raise=11", 139, "node 1 on host beta was killed by SIGSEGV"),
        ("1:fail=no luck", 1, "node 1 on host beta: no luck"),
    ],
)
def test_a_failure_names_the_node_and_its_host(site, step, status, cause):
    result = site.run(ACTOR, step, "hang", hosts=TWO, check=False)
    assert result.status == status and cause in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGKILL])
def test_a_signal_to_the_command_leaves_no_process_on_any_host(site, number):
    with site.job(ACTOR, "1:become=setsid sleep 300 & echo hanging; wait", "hang") as job:
        hanging(job, 3)
        assert all(map(site.guests, NICS))
        job.process.send_signal(number)
        assert job.process.wait() in (128 + number, -number)
        site.wait_until_idle()
        assert ("asked to quit" in job.output("stderr")) == (number == signal.SIGQUIT)


def test_killing_all_of_the_launcher_at_once_leaves_no_process(site):
    with site.job(ACTOR, "hang", hosts=TWO) as job:
        hanging(job, 2)
        own = list(job.processes())
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in sorted(own, reverse=True):
                os.kill(process, number)
        site.wait_until_idle()


def test_a_killed_agent_ends_the_job_by_name(site):
    with site.job(ACTOR, "hang", hosts=TWO) as job:
        hanging(job, 2)
        (node,) = (p for p, name in site.guests("beta").items() if name == "actor")
        os.kill(parent_of(node), signal.SIGKILL)
        assert "host beta: the connection was lost" in job.finish(check=False).stderr
    site.wait_until_idle()


def test_a_host_that_falls_silent_is_named_and_clears_itself(site):
    with site.job("--host-timeout", 3, ACTOR, "hang", hosts=TWO) as job:
        hanging(job, 2)
        cut, mend = (f"ip link set beta-office {how}" for how in ("nomaster", "master office"))
        with site.changed("login", cut, mend):
            result = job.finish(check=False)
            wait_until(lambda: not site.guests("beta"), "the host had ended its nodes")
    assert result.status == 1 and "host beta: it has not answered for 3 s" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("beta port=23", "host beta: cannot start there: ssh: connect to host beta port 23"),
        ("nobody@beta", "Permission denied (publickey"),
        ("beta edgedsm=/no/it's;true", "install EdgeDSM there"),
    ],
)
def test_nothing_starts_if_one_host_cannot(site, line, cause):
    result = site.run("--nics", "x", "echo", "ran", hosts=f"alpha\n{line}\n", check=False)
    assert (result.status, result.stdout) == (1, "") and cause in result.stderr


def test_a_host_that_never_answers_is_named(site):
    result = site.run("--host-timeout", 1, "true", hosts="void", check=False)
    assert result.status == 1 and "host void: no answer to ssh in 2 s" in result.stderr


def test_another_version_is_refused(site):
    version = site.command(EDGEDSM, "--version").stdout.split()[1]
    other = "9" + version[1:]
    copy = site.folder / "other/bin/edgedsm"
    copy.parent.mkdir(parents=True)
    (site.folder / "other/lib").symlink_to(BUILD / "lib")
    copy.write_bytes(EDGEDSM.read_bytes().replace(version.encode() + b" (", other.encode() + b" ("))
    shutil.copymode(EDGEDSM, copy)
    result = site.run("--nics", "x", "echo", hosts=f"alpha\nbeta edgedsm={copy}", check=False)
    assert (result.status, result.stdout) == (1, "")
    assert f"host beta: it runs edgedsm {other}" in result.stderr


def test_a_missing_program_is_named_with_its_host(site):
    result = site.run("./absent", hosts="beta", check=False)
    assert result.status == 127 and "host beta: cannot run './absent'" in result.stderr


def test_a_login_scripts_chatter_is_skipped(site):
    wrapper = site.folder / "chatty"
    wrapper.write_text(f'#!/bin/sh\nprintf "Welcome\\n> "\nexec "{EDGEDSM}" "$@"\n')
    wrapper.chmod(0o755)
    assert site.run("echo", "ran", hosts=f"alpha edgedsm={wrapper}").stdout == "ran\n"
