"""The ways in which makefiles link a program, and compilers and programs that are not ours."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from test_toolchain import project, refusal, shell  # noqa: F401

from jobs import EDGEDSM, run

# It uses each part of libedgedsm-start.a: thread-locals, a local static's guard and std::cout.
TOTAL = r"""#include <iostream>
#include <omp.h>
#include <vector>
extern "C" { int hidden_by_the_user = 1; }
thread_local int own;
int main() {
  std::cout << std::hex;
  std::vector<int*> parts(4);
#pragma omp parallel num_threads(4)
  {
    static std::vector<int> weights{16, 32, 64, 128};
    own = weights[omp_get_thread_num()];
    parts[omp_get_thread_num()] = new int(own);
#pragma omp barrier
    if (omp_get_thread_num() == 3) std::cout << *parts[0] + *parts[1] + *parts[2] + own << "\n";
  }
}
"""
LINK = "edgedsm c++ --distribute -fopenmp"


@pytest.fixture(scope="module")
def total(tmp_path_factory):
    path = tmp_path_factory.mktemp("object") / "total.o"
    command = [EDGEDSM, *LINK.split()[1:]]
    options = "-ffunction-sections -fdata-sections -c -xc++ - -o".split()
    subprocess.run([*command, *options, path], input=TOTAL, text=True, check=True)
    return path


@pytest.mark.parametrize(
    ("options", "hides"),
    [
        ("-Wl,--exclude-libs,ALL", False),
        ("-Wl,--version-script=plain.map", True),
        ("-Wl,-version-script,named.map -Wl,--exclude-libs=ALL -Wl,--gc-sections", True),
    ],
)
def test_options_that_hide_symbols_hide_only_the_programs_own(total, options, hides):
    Path("plain.map").write_text("{ local: *; };")
    Path("named.map").write_text("ONE { global: main; local: *; };")
    shell(f"{LINK} {total} {options}")
    assert run("-n", 4, "./a.out").stdout == "f0\n"
    assert ("hidden_by_the_user" not in shell("nm -D a.out").stdout) == hides


def test_a_c_program_keeps_the_library_of_its_fortran_subroutines():
    Path("part.f90").write_text("subroutine part() bind(c)\nprint '(i0)', 6 * 7\nend\n")
    Path("main.c").write_text("void part(void); int main(void) { part(); }")
    shell("edgedsm fortran --distribute -c part.f90; dcc -Wl,--as-needed main.c part.o -lgfortran")
    assert run("-n", 2, "./a.out").stdout == "42\n"


def test_a_known_allocator_is_left_out_of_the_link(total):
    archive = "$(/usr/bin/cc -print-file-name=libjemalloc.a)"
    warnings = shell(f"{LINK} {total} -lmimalloc {archive}").stderr
    assert "-lmimalloc is left out" in warnings and "libjemalloc.a is left out" in warnings
    assert run("-n", 4, "./a.out").stdout == "f0\n"


def test_any_other_allocator_is_named(total):
    Path("own.c").write_text(
        "void* __libc_malloc(unsigned long);\n"
        "void* malloc(unsigned long bytes) { return __libc_malloc(bytes); }\n"
    )
    assert "the program defines its own malloc" in refusal("dcc main.c count.c own.c")
    shell(f"{LINK} {total}")
    for library in ("libjemalloc.so.2", "libmimalloc.so.2"):
        result = run("env", f"LD_PRELOAD={library}", "./a.out", check=False)
        assert result.status == 1 and f"{library} brings its own malloc" in result.stderr
    shell("cc -shared -fPIC own.c -o libown.so")
    shell(f'{LINK} {total} -Wl,--no-as-needed "$PWD/libown.so"')
    result = run("./a.out", check=False)
    assert result.status == 1 and "libown.so brings its own malloc" in result.stderr


def test_a_refused_link_leaves_nothing_though_nobody_reads_its_messages():
    shell("echo 'int count; __thread int own; void bump(void) { ++own; }' | cc -xc -c - -o own.o")
    shell("dcc -c main.c")
    before = set(os.listdir())
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run("edgedsm cc --distribute main.o own.o".split(), stderr=writer)
    os.close(writer)
    assert done.returncode != 0 and set(os.listdir()) == before


@pytest.mark.skipif(not shutil.which("clang-22"), reason="there is no Clang")
def test_clang_is_named():
    complaint = shell("EDGEDSM_CC=clang-22 dcc -c count.c", status=2).stderr
    assert "--distribute needs GCC, but 'clang-22' is Clang" in complaint


def test_an_openmp_program_that_was_built_without_us_is_not_run_on_each_node():
    Path("plain.c").write_text('int main(void) {\n#pragma omp parallel\n__builtin_puts("a"); }')
    shell("cc -fopenmp plain.c")
    result = run("./a.out", check=False)
    assert (result.status, result.stdout) == (126, "")
    assert "is an OpenMP program that was built without EdgeDSM" in result.stderr
    assert run("env", "OMP_NUM_THREADS=1", "./a.out").stdout == "a\na\n"
