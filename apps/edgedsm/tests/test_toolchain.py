"""`--distribute` as a compiler in a program's own build, and what its linker refuses."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

COUNT = "int count;\nvoid bump(void) { __sync_fetch_and_add(&count, 1); }\n"
MAIN = r"""#include <edgedsm/edgedsm.h>
#include <stdio.h>
extern int count;
void bump(void);
static void work(void* unused) { bump(); }
int main(void) {
  edsm_run(edsm_slots(), work, NULL);
  printf("%d\n", count);
}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for folder in ("my project", "temporary files"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary files"))
    monkeypatch.setenv("PATH", f"{EDGEDSM.parent}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path / "my project")
    Path("count.c").write_text(COUNT)
    Path("main.c").write_text(MAIN)
    yield
    assert os.listdir(tmp_path / "temporary files") == []


def shell(script, status=0):
    prelude = 'dcc() { edgedsm cc --distribute "$@"; }\n'
    done = subprocess.run(["sh", "-ec", prelude + script], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def refusal(script):
    complaint = shell(script, status=1).stderr
    assert not Path("a.out").exists()
    return complaint


def test_each_step_by_itself():
    shell(
        """dcc -E count.c -o count.i
        dcc -O2 -S count.i
        dcc -c count.s
        dcc -r count.o -o joined.o
        ar rcs libcount.a joined.o
        echo "main.c -L. '-lcount' -lgomp -latomic -pthread -s" >words
        dcc -fopenmp @words"""
    )
    assert run("-n", 2, "./a.out").stdout == "2\n"
    assert shell("./a.out").stdout == "1\n"
    needed = shell("readelf -d a.out").stdout
    assert "libgomp" not in needed and "libatomic" not in needed


def test_as_the_compiler_of_a_cmake_project():
    Path("CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.22)
        project(Own C)
        find_package(OpenMP REQUIRED)
        find_package(Threads REQUIRED)
        add_executable(own main.c count.c)
        target_link_libraries(own OpenMP::OpenMP_C Threads::Threads)"""
    )
    shell("CC='edgedsm cc --distribute' cmake -G Ninja -B built . && cmake --build built")
    assert run("-n", 2, "built/own").stdout == "2\n"


def test_fortran_finds_its_openmp_module():
    Path("main.f90").write_text("use omp_lib\nprint '(i0)', omp_lock_kind\nend\n")
    shell("edgedsm fortran --distribute -fopenmp -J . main.f90")
    assert run("-n", 2, "./a.out").stdout == "4\n"


def test_an_atomic_in_a_prebuilt_object_is_refused():
    inline = "-mno-outline-atomics" if platform.machine() == "aarch64" else ""
    shell(f"cc -O2 {inline} -c count.c && ar rcs libcount.a count.o")
    complaint = refusal("dcc -s main.c -L. -lcount")
    assert "libcount.a(count.o): 'bump' has the atomic instruction" in complaint


def test_a_thread_local_in_a_prebuilt_object_is_refused():
    Path("count.c").write_text("int count; __thread int own; void bump(void) { ++own; }")
    complaint = refusal("cc -O2 -c count.c\ndcc main.c count.o")
    assert "count.o: 'bump' has the thread-local access" in complaint


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it is x86 assembly")
def test_assembly_that_is_not_understood_is_refused():
    Path("count.c").write_text('int count; void bump(void) { asm("lock negl %0" : "+m"(count)); }')
    assert "'bump' has the atomic instruction 'lock negl" in refusal("dcc main.c count.c")
    Path("count.c").write_text("void unlock(int* word) { __sync_lock_release(word); }")
    assert "leave out -masm=intel" in refusal("dcc -masm=intel -c count.c")


def test_entries_of_openmp_that_we_lack_are_refused():
    names = "GOMP_unheard_of __kmpc_fork_call"
    declarations = "".join(f"int {name}();" for name in names.split())
    calls = "".join(f"{name}();" for name in names.split())
    Path("main.c").write_text(f"{declarations} int main(void) {{ {calls} }}")
    complaint = refusal("dcc -w main.c")
    for name in names.split():
        assert f"--distribute does not carry '{name}'" in complaint


def test_a_sanitizer_with_its_own_heap_is_refused():
    for names in ("address", "undefined,leak", "thread"):
        complaint = shell(f"dcc -fsanitize={names} -c count.c", status=2).stderr
        assert f"-fsanitize={names} brings its own malloc" in complaint
    shell("dcc -fsanitize=undefined -c count.c")


def test_an_archive_may_define_a_name_of_the_c_library():
    Path("error.c").write_text("int error(int count) { return 2 * count; }")
    Path("main.c").write_text("int error(int); int main(void) { return error(21) != 42; }")
    shell("dcc -c error.c; ar rc libown.a error.o; dcc main.c -lm -L. -lown")
    assert run("-n", 2, "./a.out").status == 0
