"""Choosing a protocol, its own settings and counters, and the bundled programs under each."""

import pytest

from jobs import BUILD, run

EXAMPLE = BUILD / "lib" / "self_invalidate.so"
PROGRAMS = """barnes barnes-spatial cholesky fft fmm lu lu-ncb ocean ocean-ncp radiosity radix
raytrace volrend water-nsquared water-spatial water-spatial-fl""".split()


@pytest.mark.parametrize("protocol", ["hlrc", "sc"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_program_verifies(program, protocol, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("-n", 2, "-t", 2, "--protocol", protocol, program, "--size", "test", "--verify")
    assert result.stats["verified"] is True
    assert result.stats["dsm"]["pages_fetched"] > 0


def test_a_librarys_settings_and_counters_reach_the_statistics(monkeypatch):
    monkeypatch.chdir(EXAMPLE.parent)
    dropped = {}
    for always in [False, True]:
        options = ["--protocol-options", "always=on"] if always else []
        stats = run("--protocol", EXAMPLE.name, *options, "conformance", "constant-table").stats
        assert stats["config"]["protocol"] == EXAMPLE.name
        assert stats["config"]["protocol_settings"] == {"always": always}
        dropped[always] = stats["dsm"]["self_invalidations"]
    # The table has 16 pages, and there are 100 barriers.
    assert dropped[False] >= 16
    assert dropped[True] >= 1600


def test_sc_holds_a_page_for_as_long_as_it_is_told():
    options = ["--protocol", "sc", "--protocol-options", "hold-us=20000"]
    stats = run(*options, "conformance", "--rounds", 5, "plain-flags").stats
    assert stats["config"]["protocol_settings"] == {"hold-us": 20000}
    assert stats["dsm"]["recalls_delayed"] > 0
    assert stats["run_seconds"] > 5 * 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--protocol", "mesi"], "expected one of genima, hlrc, sc, or a path that ends in .so"),
        (["--protocol", BUILD / "missing.so"], "missing.so': No such file"),
        (["--protocol", BUILD / "lib" / "libmultiedge.so"], "it has no protocol"),
        (["--protocol", BUILD / "tests" / "other_interface.so"], "rebuild it. CHANGELOG.md says"),
        (["--update", "on", "--stages", "dd"], "take dd out of --stages"),
        (["--background-fetch", "on", "--stages", "rf"], "take rf out of --stages"),
        (["--loans", "on", "--stages", "rf"], "take rf and dd out of --stages"),
        (["--protocol-options", "fast"], "expected NAME=VALUE"),
        (["--protocol-options", "a=1,a=2"], "a is given more than once"),
        (["--protocol-options", "a=1"], "genima has no setting 'a'; it has none"),
        (["--protocol", "sc", "--protocol-options", "hold=1"], "hold-us=N"),
        (["--protocol", EXAMPLE, "--protocol-options", "always=2"], "always '2': expected on or"),
    ],
)
def test_refuses(options, message):
    result = run(*options, "conformance", check=False)
    assert result.status != 0
    assert message in result.stderr
    assert not result.stdout


def test_refuses_a_file_that_is_no_library(tmp_path):
    path = tmp_path / "text.so"
    path.write_text("words")
    result = run("--protocol", path, "conformance", check=False)
    assert result.status != 0
    assert f"--protocol '{path}'" in result.stderr


ADDITIONS = ["migrate", "read-ahead", "history", "lock-ahead", "keep-open", "carry"]


@pytest.mark.parametrize(
    ("options", "env", "stages", "additions"),
    [
        ("--protocol hlrc", {}, [], []),
        ("--stages dw,rf", {}, ["dw", "rf"], []),
        ("--carry 8 --protocol hlrc --update on", {}, [], ["carry", "update"]),
        ("--protocol hlrc", {"EDGEDSM_MIGRATE": "on"}, [], ["migrate"]),
        ("--stages dd,nil --carry 8 --sharing", {}, ["nil"], []),
    ],
)
def test_a_published_protocol_has_only_what_the_user_adds(options, env, stages, additions):
    stats = run(*options.split(), "ocean", "--size", "test", "--verify", env=env).stats
    name = "hlrc" if "hlrc" in options else "genima"
    assert stats["protocol"] == {"name": name, "stages": stages, "additions": additions}
    if not additions:
        assert [stats["dsm"][counter] for counter in ["pages_migrated", "pages_carried"]] == [0, 0]
        assert (
            stats["dsm"]["pages_fetched"]
            <= stats["dsm"]["read_faults"] + stats["dsm"]["write_faults"]
        )


def test_the_default_protocol_keeps_its_additions_when_a_flag_overrides_the_variable():
    stats = run("--protocol", "genima", "true", env={"EDGEDSM_PROTOCOL": "hlrc"}).stats
    assert stats["protocol"]["additions"][:6] == ADDITIONS
    assert (stats["config"]["read_ahead"], stats["protocol"]["stages"]) == (256, ["dw", "nil"])
