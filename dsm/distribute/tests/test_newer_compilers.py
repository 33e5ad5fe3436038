"""What only a later GCC can compile. `./dev test-machines gcc` runs these with the newest."""

import os
import subprocess

import pytest

from jobs import BUILD, EDGEDSM, run

CC = os.environ.get("EDGEDSM_CC", "cc")
JOBS = ["-n 1 -t 4", "-n 2 -t 2", "-n 4"]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def from_gcc(version):
    own = int(output_of(CC, "-dumpversion").split(".")[0])
    return pytest.mark.skipif(own < version, reason=f"it needs GCC {version}")


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    """Builds the source, and gives the sorted lines that it prints in each shape of job."""
    monkeypatch.chdir(tmp_path)

    def of(name, source, language, *options):
        (tmp_path / name).write_text(source)
        subprocess.run([EDGEDSM, language, "--distribute", "-fopenmp", *options, name], check=True)
        return [sorted(run(*job.split(), "./a.out").stdout.splitlines()) for job in JOBS]

    return of


def test_every_entry_of_libgomp_that_gcc_calls_is_defined():
    def entries(library):
        lines = output_of("nm", "--dynamic", "--defined-only", library).splitlines()
        names = {line.split()[-1].split("@")[0] for line in lines if line.split()[-2] != "A"}
        return {name for name in names if name.startswith(("omp_", "GOMP_"))}

    # libgomp keeps these for its plug-ins, and for programs from before GCC 12.
    def is_unused(name):
        older = "offload_register offload_unregister parallel_end target target_data target_update"
        return (
            name.startswith("GOMP_PLUGIN_")
            or (name.startswith("GOMP_parallel_") and name.endswith("_start"))
            or name.removeprefix("GOMP_") in [*older.split(), "teams"]
        )

    theirs = entries(output_of(CC, "-print-file-name=libgomp.so").strip())
    missing = theirs - entries(BUILD / "lib/libedgedsm-distribute.so")
    assert "GOMP_parallel" in theirs and [name for name in missing if not is_unused(name)] == []


@from_gcc(14)
def test_fortran_frees_on_one_node_what_an_allocator_made_on_another(outputs):
    source = """use omp_lib
type box; integer, allocatable :: value; end type
type(box) :: boxes(0:3)
integer, allocatable :: own
character(8) :: text
!$omp parallel private(i, own, text)
i = omp_get_thread_num()
!$omp allocators allocate(align(256) : own)
allocate(own)
own = i
call move_alloc(own, boxes(i)%value)
!$omp barrier
if (omp_capture_affinity(text, "<%n>") /= 3) stop 1
print '(a, i0, 1x, i0)', text, boxes(3 - i)%value, mod(loc(boxes(3 - i)%value), 256)
deallocate(boxes(3 - i)%value)
!$omp end parallel
end
"""
    expected = [f"<{thread}>     {3 - thread} 0" for thread in range(4)]
    assert outputs("a.f90", source, "fortran", "-fopenmp-allocators") == [expected] * len(JOBS)


@from_gcc(15)
def test_fortran_prints_unsigned_items_and_names_devices(outputs):
    source = """use omp_lib
!$omp parallel
print '(i0, 1x, i0, 1x, a)', 4000000000u, omp_get_device_from_uid(omp_get_uid_from_device(0)), &
  omp_get_interop_name(omp_interop_none, omp_ipr_vendor)
!$omp end parallel
end
"""
    expected = ["4000000000 -1 vendor"] * 4
    assert outputs("a.f90", source, "fortran", "-funsigned") == [expected] * len(JOBS)


@from_gcc(14)
def test_println_writes_whole_lines_from_every_node(outputs):
    source = r"""#include <omp.h>
#include <print>
int main() {
  FILE* file = std::tmpfile();
#pragma omp parallel
  {
    std::println("out {:>3000}", omp_get_thread_num());
    std::print(file, "file {:>9000}\n", omp_get_thread_num());
  }
  std::rewind(file);
  for (int letter; (letter = std::getc(file)) != EOF;) std::putchar(letter);
}
"""
    kinds = [("file", 9000), ("out", 3000)]
    expected = [f"{word} {thread:>{width}}" for word, width in kinds for thread in range(4)]
    assert outputs("a.cpp", source, "c++", "-std=c++23") == [expected] * len(JOBS)
