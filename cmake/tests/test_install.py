"""An installed tree, moved elsewhere, as an ordinary user who cannot see the build tree uses it."""

import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import BUILD, needs_lab

ROOT = Path(__file__).parents[2]
OUTSIDE = Path(__file__).with_name("outside")
pytestmark = [
    needs_lab,
    pytest.mark.skipif(
        "-fsanitize" in (BUILD / "CMakeCache.txt").read_text(),
        reason="a library with sanitizers needs programs with them",
    ),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    (folder / "first").rename(folder / "moved")
    shutil.copytree(OUTSIDE, folder / "outside")
    return folder


def shell(folder, script):
    script = f"export PATH=$PWD/moved/bin:$PATH PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig\n{script}"
    hidden = f"""mount -t tmpfs none {shlex.quote(str(BUILD))}
        exec unshare --map-user=1000 --map-group=1000 sh -ec {shlex.quote(script)}"""
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-ec", hidden], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_bundled_programs_run_on_the_lab_and_natively(folder):
    for options in ("--lab namespaces", "--native"):
        assert "VERIFIED" in shell(folder, f"edgedsm run {options} lu --size test --verify")


def test_find_package(folder):
    script = """cmake -S outside -B found -G Ninja -DCMAKE_PREFIX_PATH=$PWD/moved
        cmake --build found --target sum count ranks
        cmake --build found --target run"""
    assert {"sum 6", "count 3", "ranks 3"} <= set(shell(folder, script))


def test_pkg_config_and_edgedsm_cc(folder):
    script = """cc outside/sum.c -o by-flags $(pkg-config --cflags --libs edgedsm)
        edgedsm cc outside/sum.c -o by-command
        c++ -std=c++20 outside/ranks.cpp -o ranks $(pkg-config --cflags --libs multiedge)
        for program in by-flags by-command ranks; do edgedsm run -n 4 ./$program; done
        test -f "$(edgedsm cc --print-macros)" """
    assert shell(folder, script) == ["sum 10", "sum 10", "ranks 6"]


def test_the_library_finds_the_moved_helper(folder):
    lines = shell(folder, "unshare --map-current-user --net edgedsm doctor")
    helper = folder / "moved/libexec/edgedsm/helpers/multiedge-open-socket"
    assert any(f"{helper} does not hold it either" in line for line in lines)


def test_the_manual_page_has_every_command_and_no_unknown_option(folder):
    page = (folder / "moved/share/man/man1/edgedsm.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  (\S+)", "\n".join(shell(folder, "edgedsm --help")), re.M)
    assert "run" in commands
    helps = "\n".join(shell(folder, "\n".join(f"edgedsm {name} --help" for name in commands)))
    helps += "\n".join(shell(folder, "edgedsm run --help-all"))
    assert [name for name in commands if f"edgedsm {name}" not in page] == []
    options = re.findall(r"^\.TP\n\.B.*?(--[a-z-]+)", page, re.M)
    assert options and [option for option in options if option not in helps] == []


def test_the_files_that_the_tutorials_name_are_installed(folder):
    top = folder / "moved/share/doc/edgedsm"
    pages = "".join(page.read_text() for page in top.rglob("*.md"))
    named = set(re.findall(r"(?:apps/examples|transport/wireshark)/[\w/]+\.[\w.]*\w", pages))
    assert {"apps/examples/collatz.c", "transport/wireshark/multiedge.lua"} <= named
    assert [name for name in [*named, "packages.txt"] if not (top / name).is_file()] == []


def test_an_installed_example_builds_and_runs(folder):
    script = """edgedsm cc -O2 moved/share/doc/edgedsm/apps/examples/first.c -o first
        edgedsm run -n 2 ./first"""
    assert shell(folder, script) == ["500500, from 2 workers on 2 nodes"]


def test_the_policy_tutorial(folder):
    """The page's own files and commands. To save time, the sweep is shorter."""
    page = (ROOT / "docs/policies.md").read_text()
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S)
    (source,) = (text for kind, text in blocks if kind == "cpp")
    (sweep,) = (text for kind, text in blocks if kind == "toml")
    assert source == (ROOT / "apps/examples/policy/successor.cpp").read_text()
    assert len(source.splitlines()) < 60
    (folder / "successor.cpp").write_text(source)
    (folder / "machine.toml").write_text(machine_text())
    quick = sweep.replace("repeats = 2", "repeats = 1").replace('"barnes --size test", ', "")
    (folder / "successor.toml").write_text(quick + 'machine = "machine.toml"\n')
    shell(folder, "".join(text for kind, text in blocks if kind == "sh"))

    stats = json.loads((folder / "run.json").read_text())
    assert stats["verified"] and stats["config"]["protocol_settings"] == {"depth": 4}
    assert stats["dsm"]["policy_advice_ignored"] == 0
    with open(folder / "results/results.csv") as table:
        rows = list(csv.DictReader(table))
    assert {(row["status"], row["nodes"], row["clock"]) for row in rows} == {
        ("verified", "16", "virtual")
    }
    guessed = {(row["policy"], int(row["dsm_successor_guesses"] or 0) > 0) for row in rows}
    assert guessed == {("", False), ("./successor.so", True)}
    figure = folder / "successor-figures/paper/main-chosen"
    assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert "policy=./successor.so" in figure.with_suffix(".csv").read_text()
