"""The C library's own state under --distribute, and the list that classifies its symbols."""

import re
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

SOURCES = Path(__file__).with_name("c_library")
STATE = """early_locale time_zone options environment standard_streams global_locale thread_locale
    patterns containers look_ups folders own_streams generators
    system_calls own_thread found_symbols"""
LIBRARIES = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgfortran.so.5"]


def output_of(*command, folder=None):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def build(folder, *words, driver="cc"):
    """Gives what the build has said."""
    return output_of(EDGEDSM, driver, "--distribute", *words, "-o", "program", folder=folder)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    build(folder, "-c", "-w", SOURCES / "state.c")
    (folder / "program").rename(folder / "state.o")
    return folder / "program", build(folder, "-pthread", "state.o", "-lm")


def run_cases(program, names, job, folder, **more):
    return run(*job.split(), program, *names.split(), env={"FOLDER": str(folder)}, **more)


def passed(names):
    return "".join(f"{name} passed\n" for name in names.split())


@pytest.mark.parametrize("job", ["-n 1", "-n 2 --vm mprotect", "-n 4"])
def test_every_thread_sees_one_c_library(state, job, tmp_path):
    assert run_cases(state[0], STATE, job, tmp_path).stdout == passed(STATE)


def test_every_thread_sees_one_cxx_library(tmp_path):
    build(tmp_path, "-D_GLIBCXX_DEBUG", SOURCES / "standard.cpp", driver="c++")
    names = "named_locale stream_indices checked_iterators"
    assert run_cases(tmp_path / "program", names, "-n 4", tmp_path).stdout == passed(names)


def test_the_link_warns_of_each_refused_call_with_its_object_and_function(state):
    assert sorted(re.findall(r"warning: (.*), which ends (.*) if it is reached", state[1])) == [
        ("state.o: 'cancelled_thread' uses 'pthread_cancel'", "the job"),
        ("state.o: 'replaced_child' uses 'execlp'", "a job of several nodes"),
        ("state.o: 'replaced_child' uses 'vfork'", "a job of several nodes"),
    ]


@pytest.mark.parametrize("job", ["-n 1", "-n 2"])
def test_a_successful_end_without_exit_handlers_is_no_failure(state, job, tmp_path):
    assert run_cases(state[0], "quick_end", job, tmp_path).stdout == "last words\n"


def test_a_call_that_needs_one_node_works_on_one(state, tmp_path):
    result = run_cases(state[0], "replaced_child", "-n 1", tmp_path)
    assert result.stdout == passed("replaced_child")


@pytest.mark.parametrize(
    ("name", "job", "message"),
    [
        ("replaced_child", "-n 2", "vfork cannot work across nodes"),
        ("cancelled_thread", "-n 1", "pthread_cancel cannot work with --distribute"),
        ("found_refusal", "-n 2", "fork cannot work with --distribute"),
        ("unknown_system_call", "-n 2", "the system call io_setup cannot work across nodes"),
    ],
)
def test_a_refused_call_ends_the_job_when_it_is_reached(state, name, job, message, tmp_path):
    result = run_cases(state[0], "generators " + name, job, tmp_path, check=False)
    assert result.stdout == passed("generators")
    assert result.status != 0 and message in result.stderr


def exports_of(path):
    """The names that a program can link to."""
    rows = (line.split() for line in output_of("readelf", "-W", "--dyn-syms", path).splitlines())
    return {
        row[7].split("@")[0]
        for row in rows
        if len(row) == 8 and "@@" in row[7] and "PRIVATE" not in row[7] and row[3] != "TLS"
    }


def test_every_symbol_of_the_libraries_is_classified(tmp_path):
    paths = [output_of("gcc", f"-print-file-name={name}").strip() for name in LIBRARIES]
    names = sorted(set().union(*map(exports_of, paths)))
    assert {"strlen", "sin", "optind", "_ZSt9terminatev", "_gfortran_st_write"} <= set(names)
    table = "".join(f".quad {name}\n" for name in names)
    (tmp_path / "all.s").write_text(f'.data\n{table}.section .note.GNU-stack,""\n')
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    said = build(tmp_path, "main.c", "all.s", "-Wl,-z,nocopyreloc", *paths)
    assert "uses 'fork'" in said
    assert re.findall(r"uses '(.*)', .*(?:has not classified|from a later version)", said) == []


def test_a_symbol_from_a_later_version_is_refused_by_name(tmp_path):
    (tmp_path / "later.c").write_text("int new_state(void) { return 0; }")
    (tmp_path / "versions").write_text("GLIBC_2.999 { new_state; };")
    (tmp_path / "main.c").write_text("int new_state(void); int main(void) { return new_state(); }")
    options = ["-shared", "-Wl,--version-script=versions,-soname=libmvec.so.1"]
    output_of("gcc", *options, "later.c", "-o", "libmvec.so.1", folder=tmp_path)
    said = build(tmp_path, "main.c", "libmvec.so.1", f"-Wl,-rpath,{tmp_path}")
    assert re.search("'main' uses 'new_state', .* from a later version", said)
    result = run("-n", 2, tmp_path / "program", check=False)
    assert result.status != 0 and "new_state cannot work across nodes" in result.stderr


def test_a_wrapper_calls_the_default_version_and_covers_those_of_later_releases(tmp_path):
    """The library stands in for another glibc: it has two `remove`, and 2.38's `vfscanf`."""
    (tmp_path / "other.c").write_text("""
        int old_remove(void) { return 1; }
        int new_remove(void) { return 2; }
        __asm__(".symver old_remove, remove@OLD; .symver new_remove, remove@@NEW");
        int getc(void*);
        int __isoc23_vfscanf(void* stream) { return getc(stream); }""")
    (tmp_path / "versions").write_text("OLD {}; NEW { __isoc23_vfscanf; } OLD;")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        int __isoc23_fscanf(FILE*, const char*, ...);
        int main(int count, char** words) {
          printf("%d %c", remove(""), __isoc23_fscanf(fopen(words[1], "r"), ""));
        }""")
    options = ["-w", "-shared", "-fPIC", "-Wl,--version-script=versions"]
    output_of("gcc", *options, "other.c", "-o", "libother.so", folder=tmp_path)
    # Our libraries go before -lgcc, so this one comes after them, as glibc does.
    build(tmp_path, "main.c", "-lgcc", "-Wl,--no-as-needed", tmp_path / "libother.so")
    assert run("-n", 2, tmp_path / "program", tmp_path / "versions").stdout == "2 O"
