"""`edgedsm cc` and `edgedsm c++`, alone and in a makefile."""

import os
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

HEADER = "EXTERN_ENV\nstruct shared { LOCKDEC(lock) long count; };\nextern struct shared state;\n"
MAIN = """MAIN_ENV
#include "state.h"
struct shared state;
void work(void);
int main(void) {
  CREATE(work, 2)
  WAIT_FOR_END(2)
  fprintf(stdout, "count %ld\\n", state.count);
  MAIN_END
}
"""
WORK = """#include "state.h"
#include "step.h"
void work(void) { LOCK(state.lock) state.count += STEP; UNLOCK(state.lock) }
"""
FILES = {"state.h.in": HEADER, "main.c.in": MAIN, "work.c.in": WORK, "step.h": "#define STEP 21\n"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working folder, with a name that a shell, m4 or make would trip over."""
    folder = tmp_path / "my $(project), it's #1"
    write(folder, FILES)
    (tmp_path / "temporary files").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary files"))
    monkeypatch.chdir(folder)
    yield folder
    assert os.listdir(tmp_path / "temporary files") == []


def write(folder, files):
    for name, text in files.items():
        (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(folder) / name).write_bytes(text.encode())


def cc(*arguments, status=0, command="cc", **options):
    done = subprocess.run([EDGEDSM, command, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert status != 0 or done.stderr == ""
    return done


def count(program="./a.out"):
    return int(run(program).stdout.removeprefix("count "))


def test_one_command_from_another_folder(project, monkeypatch):
    monkeypatch.chdir(project.parent)
    cc(*(project / name for name in ("main.c.in", "state.h.in", "work.c.in")), "-o", "a b")
    assert count("./a b") == 42
    assert sorted(os.listdir(project)) == sorted(FILES)


def test_as_the_compiler_in_a_makefile():
    rules = "program: main.o work.o\n\t$(CC) $^ -o $@\n%.o: %.c.in\n\t$(CC) -MMD -MP -c $<\n"
    write(".", {"Makefile": rules + "-include *.d\n"})
    make = ["make", f"CC='{EDGEDSM}' cc"]
    subprocess.run(make, check=True)
    assert count("./program") == 42
    assert subprocess.run([*make, "--question"]).returncode == 0
    for header in ("state.h.in", Path("step.h").resolve()):
        assert subprocess.run([*make, "--question", "--what-if", header]).returncode == 1


@pytest.mark.parametrize("options", [["-fPIE", "-pie", "-Wl,-z,lazy"], ["-O2", "-flto", "-lc"]])
def test_the_users_options_do_not_undo_ours(options):
    cc(*options, "main.c.in", "work.c.in")
    assert count() == 42


def test_address_sanitizer_blames_the_program_alone():
    cc("-g", "-fsanitize=address,undefined", "main.c.in", "work.c.in")
    assert count() == 42
    overrun = "void work(void) { volatile char* own = malloc(8); own[8] = 1; }\n"
    write(".", {"work.c.in": "EXTERN_ENV\n" + overrun})
    cc("-g", "-fsanitize=address", "main.c.in", "work.c.in")
    assert "heap-buffer-overflow" in run("./a.out", check=False).stderr


@pytest.mark.parametrize("flag", ["-static", "--static", "-static-pie"])
def test_a_static_link_is_dropped_with_a_warning(flag):
    command = [EDGEDSM, "cc", flag, "main.c.in", "work.c.in"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"warning: {flag} is ignored" in done.stderr
    assert count() == 42


def test_crlf_and_a_byte_order_mark():
    write(".", {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in FILES.items()})
    cc("main.c.in", "work.c.in", command="c++")
    assert count() == 42


def test_preprocessing_and_dependencies():
    assert "edsm_lock((edsm_lock_t*)&(state.lock))" in cc("-E", "work.c.in").stdout
    rules = cc("-MM", "work.c.in").stdout
    assert rules.replace("\\\n", "").split()[:3] == ["work.o:", "work.c.in", "state.h.in"]
    assert "temporary" not in rules


def test_headers_in_other_folders_and_through_m4():
    files = {
        "a/one.c.in": "include(near.h)\n#include <far.h>\n"
        '#include "../b/plain.h"\n#include "own.h"\n',
        "a/near.h.in": "EXTERN_ENV\nLOCKDEC(near)\n",
        "a/own.h": "void* all[] = {&near, &far, &deep};\n",
        "b/plain.h": '#include "deep.h"\n',
        "b/deep.h.in": "EXTERN_ENV\nstatic LOCKDEC(deep)\n",
        "b/two.c.in": '#include "own.h"\n#include "deep.h"\nvoid* two = OWN;\n',
        "b/own.h": "#define OWN &deep\n",
        "b/three.c": '#include "deep.h"\nvoid* three = &deep;\n',
        "include/far.h.in": "LOCKDEC(far)\n",
    }
    write(".", files)
    cc("-c", "-MMD", "-Iinclude", "a/one.c.in", "b/two.c.in", "b/three.c")
    assert "b/deep.h.in" in Path("one.d").read_text()


def test_a_stale_header_is_ignored_but_a_configured_one_is_used():
    files = {
        "state.h": "#error stale\n",
        "state.h.in": HEADER + '#undef OTHER\n#include "edited.h"\n',
        "edited.h": "#error stale\n",
        "edited.h.in": "#define NO_MACROS 1\n",
        "step.h.in": "/* Define to `1' or more. */\n#undef STEP\n",
    }
    write(".", files)
    cc("main.c.in", "work.c.in")
    assert count() == 42


def test_errors_name_the_users_file_and_line():
    write(".", {'odd "name".c.in': "MAIN_ENV\n\nvoid f(void) {\n  LOCK(absent)\n}\n"})
    assert 'odd "name".c.in:4:' in cc("-c", 'odd "name".c.in', status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent.c.in"], 1, "cannot read 'absent.c.in': No such file"),
        (["open.c.in"], 1, "m4 could not expand 'open.c.in'"),
        (["quote.c.in"], 1, "` opens a quotation even in a comment"),
        (["main.c.in", "-o", "./main.c.in"], 2, "would overwrite the source"),
        (["main.c.in", "-o"], 2, "-o needs a value"),
        ([], 2, "Usage: edgedsm cc"),
    ],
)
def test_bad_input(arguments, status, cause):
    write(".", {"open.c.in": "LOCK(never closed\n", "quote.c.in": "/* `word` */\n"})
    assert cause in cc(*arguments, status=status).stderr
    assert Path("main.c.in").read_text() == MAIN


def test_choosing_the_compiler(project):
    write(".", {"loop": f"#!/bin/sh\nexec '{EDGEDSM}' cc \"$@\"\n"})
    (project / "loop").chmod(0o700)
    for compiler, status, cause in [
        ("./absent", 127, "EDGEDSM_CC"),
        ("./loop", 1, "edgedsm again"),
    ]:
        env = os.environ | {"EDGEDSM_CC": compiler}
        assert cause in cc("-c", "work.c.in", env=env, status=status).stderr
    assert cc("-dumpversion", env=os.environ | {"EDGEDSM_CC": "echo"}).stdout == "-dumpversion\n"
