"""What `edgedsm run` accepts, what it refuses, and what its nodes are started with."""

import subprocess

import pytest

from jobs import ACTOR, EDGEDSM, needs_lab, run


def node_variables(*options, **more):
    lines = run(*options, "sh", "-c", '[ "$EDGEDSM_NODE" != 0 ] || env', **more).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if line.startswith("EDGEDSM_"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--bogus", "no option '--bogus'"),
        ("-n 0", "--nodes '0': expected a whole number from 1 to 128"),
        ("-n 129", "from 1 to 128"),
        ("-n 2 -n 3", "--nodes"),
        ("-t many", "--threads 'many'"),
        ("--loss 1.5", "--loss '1.5'"),
        ("--loss nan", "--loss 'nan'"),
        ("--timeout -1", "--timeout '-1'"),
        ("--mtu 100", "--mtu '100'"),
        ("--ordering loose", "expected one of relaxed, strict"),
        ("--protocol none", "--protocol 'none'"),
        ("--net 3L", "1L-1G"),
        ("--net 8x1 -n 4", "--net 8x1 joins 2 nodes"),
        ("--net 1L-1G --links 1G", "give one of them"),
        ("--direct -n 3", "--direct joins 2 nodes"),
        ("--direct --link-type pcap --loss 0.1", "need a switch"),
        ("--direct=maybe", "expected on or off"),
        ("--links 1G,fast", "'fast' is no rate"),
        ("--links 1G,", "'' is no rate"),
        ("--links 1000", "'1000' is no rate"),
        ("--links 0x1G", "is no rate"),
        ("--links 1G,32x1G", "at most 32 links"),
        ("--delay 30", "needs a unit"),
        ("--delay 30m", "needs a unit"),
        ("--delay -2ms", "cannot be negative"),
        ("--delay soon", "a number and a unit"),
        ("--delay nanus", "a number and a unit"),
        ("--delay 2s", "the longest delay is 1s"),
        ("--delay 19us", "takes 20us to wake up"),
        ("--lab loopback --delay 1ms", "--delay needs the lab's namespaces"),
        ("--cut 1", "LINK@FROM"),
        ("--cut 0@2-1", "FROM before TO"),
        ("--cut 2@1", "there is no link 2"),
        ("--weights 1,2,3", "each of the 2 links"),
        ("--switch-buffer 64K", "only a shaped link"),
        ("--links 1G --switch-buffer 2K", "one frame takes 9014 bytes"),
        ("--net 1x10 --switch-buffer 64K", "no switch"),
        ("--nics lo", "the lab makes its own interfaces"),
        ("--native -n 4", "one process"),
        ("--native --loss 0.1", "--loss does not apply"),
        ("--lab loopback --loss 0.1", "--loss needs the lab's namespaces"),
    ],
)
def test_a_bad_option_is_named_and_nothing_runs(options, cause):
    result = run(*options.split(), "echo", "ran", check=False)
    assert (result.status, result.stdout, result.stats) == (2, "", None)
    assert cause in result.stderr


def test_a_bad_variable_is_named():
    result = run("true", env={"EDGEDSM_SCHEDULER": "best"}, check=False)
    assert result.status == 2
    assert "EDGEDSM_SCHEDULER" in result.stderr


def test_a_program_that_cannot_run_is_named(tmp_path):
    (tmp_path / "text").write_text("no program")
    (tmp_path / "garbled").write_text("no program")
    (tmp_path / "garbled").chmod(0o755)
    for program, status, cause in [
        ("no-such-program", 127, "no program 'no-such-program'"),
        (tmp_path / "absent", 127, "No such file"),
        (tmp_path, 126, "Is a directory"),
        (tmp_path / "text", 126, "Permission denied"),
        (tmp_path / "garbled", 1, "garbled': Exec format error"),
    ]:
        result = run(program, check=False)
        assert result.status == status
        assert cause in result.stderr
    assert "name a program" in run(check=False).stderr


def test_the_short_help_is_one_screen_with_examples():
    done = subprocess.run([EDGEDSM, "run", "--help"], capture_output=True, text=True, check=True)
    lines = done.stdout.rstrip().splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    for wanted in ("--nodes", "--virtual-time", "--help-all", "--distribute", "edgedsm run -n 4"):
        assert wanted in done.stdout
    assert "--notice-log" not in done.stdout
    assert "`edgedsm run --help-all` lists them" in run("--nodse", "true", check=False).stderr


def test_the_full_help_lists_every_recorded_setting():
    text = subprocess.run([EDGEDSM, "run", "--help-all"], capture_output=True, text=True).stdout
    facts = {"program", "arguments", "version", "hosts", "kernel", "cpus", "protocol_settings"}
    settings = run("true").stats["config"].keys() - facts
    assert {"nodes", "links", "link_type", "protocol"} <= settings
    assert [name for name in settings if "--" + name.replace("_", "-") not in text] == []


def test_a_flag_beats_its_variable_and_nodes_get_both_kinds():
    env = {"EDGEDSM_THREADS": "3", "EDGEDSM_ORDERING": "strict", "EDGEDSM_NODES": "5"}
    variables = node_variables("-t", 7, "--vm", "mprotect", env=env)
    assert variables["EDGEDSM_THREADS"] == "7"
    assert variables["EDGEDSM_ORDERING"] == "strict"
    assert variables["EDGEDSM_NODES"] == "5"
    assert variables["EDGEDSM_VM"] == "mprotect"


@needs_lab
def test_weights_follow_the_rates_unless_given():
    variables = node_variables("--links", "2.5G,2x500M")
    assert variables["EDGEDSM_WEIGHTS"] == "2500,500,500"
    assert variables["EDGEDSM_NICS"] == "lab0,lab1,lab2"
    assert node_variables("--links", "1G,1G", "--weights", "1,9")["EDGEDSM_WEIGHTS"] == "1,9"


@needs_lab
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--net 1L-1G", ("1G", 1500, False, "relaxed")),
        ("--net 2L-1G", ("1G,1G", 1500, False, "strict")),
        ("--net 2Lu-1G", ("1G,1G", 1500, False, "relaxed")),
        ("--net 1L-10G", ("10G", 9000, False, "relaxed")),
        ("--net 8x1", ("8x1G", 9000, True, "relaxed")),
        ("--net 4x10 --direct=off -n 3", ("4x10G", 9000, False, "relaxed")),
        ("--net 2L-1G --mtu 4000 --ordering relaxed", ("1G,1G", 4000, False, "relaxed")),
    ],
)
def test_named_networks(options, expected):
    config = run(*options.split(), "true").stats["config"]
    assert tuple(config[key] for key in ("links", "mtu", "direct", "ordering")) == expected


def test_arguments_reach_the_program_unchanged():
    words = ["-n", "--help", "--", "", "a b", "$(x) 'y\"", "--loss=1"]
    assert run("-n", 1, "printf", "[%s]", *words).stdout == "".join(f"[{word}]" for word in words)


def test_only_node_0_reads_stdin():
    script = 'echo "$EDGEDSM_NODE:$(cat)"'
    assert sorted(run("-n", 3, "sh", "-c", script, stdin="x").stdout.split()) == ["0:x", "1:", "2:"]


def test_nodes_know_their_places_and_have_equal_addresses():
    lines = sorted(run("-n", 3, ACTOR, "place", "report={}").stdout.splitlines())
    assert lines == [f"{node} of 3, {node} of 3 here" for node in range(3)]
    assert len(set(run("-n", 3, ACTOR, "address", "report={}").stdout.split())) == 1


def test_a_joined_node_passes_no_descriptor_or_blocked_signal_on():
    script = f"ls /proc/$$/fd; grep SigBlk /proc/self/status; {ACTOR} place"
    lines = run(ACTOR, "report={}", f"1:become={script}").stdout.splitlines()
    assert lines == ["0", "1", "2", "SigBlk:\t" + "0" * 16, "0 of 1, 0 of 1 here"]


def test_native_is_one_process_with_no_links():
    variables = node_variables("--native", "-t", 2)
    assert (variables["EDGEDSM_NODES"], variables["EDGEDSM_THREADS"]) == ("1", "2")
    assert variables["EDGEDSM_NICS"] == ""


@pytest.mark.parametrize("names", ["PATH,,PATH", ",PATH"])
def test_an_empty_name_to_export_is_refused(names):
    result = run("--export", names, "true", check=False)
    assert result.status == 2
    assert "which '' is not" in result.stderr
