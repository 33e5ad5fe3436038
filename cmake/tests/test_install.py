"""An installed tree, moved elsewhere, as an ordinary user who cannot see the build tree uses it."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from jobs import BUILD, needs_lab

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
    assert [name for name in commands if f"edgedsm {name}" not in page] == []
    options = re.findall(r"^\.TP\n\.B.*?(--[a-z-]+)", page, re.M)
    assert options and [option for option in options if option not in helps] == []
