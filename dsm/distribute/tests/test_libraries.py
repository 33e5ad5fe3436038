"""Shared libraries as part of a distributed program."""

import functools
import platform
import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import EDGEDSM, run

SOURCES = Path(__file__).with_name("libraries")
JOBS = pytest.mark.parametrize("job", ["-n 1 -t 4", "-n 2 -t 2", "-n 4"])
PARTS = """variables counters own_flag own_thread thread_local_pointer key_values own_team
    thread_locals"""
REAL = "gmp mpfr gsl fftw lapack sqlite hdf5 zlib openssl"
PREBUILT = ("cc", "-O2")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("libraries")


@pytest.fixture(scope="module")
def build(folder):
    @functools.cache
    def program(language, source, *options):
        output = folder / f"program{program.cache_info().currsize}"
        command = [EDGEDSM, language, "--distribute", "-fopenmp", SOURCES / source, *options]
        subprocess.run([*command, "-o", output], cwd=folder, check=True)
        return output

    return program


@pytest.fixture(scope="module")
def library(folder):
    """Builds parts.c in two steps, as libtool does."""

    @functools.cache
    def built_by(*compiler):
        output = folder / f"libparts{built_by.cache_info().currsize}.so"
        for step in (["-c", SOURCES / "parts.c"], ["-shared", "parts.o", "-o", output]):
            subprocess.run([*compiler, "-fPIC", "-fopenmp", *step], cwd=folder, check=True)
        return output

    return built_by


def check(program, names, job, around=("", ""), **more):
    result = run(*job.split(), program, *names.split(), **more)
    passed = "".join(f"{name} passed\n" for name in names.split())
    assert result.stdout == around[0] + passed + around[1]
    return result


def check_parts(program, names, job, **more):
    return check(program, names, job, ("constructed\n", "destroyed, made once\n"), **more)


def linked_with(build, path):
    return build("cc", "user.c", "-O1", "-Wl,--no-as-needed", path)


@JOBS
def test_a_prebuilt_library(build, library, job):
    check_parts(linked_with(build, library(*PREBUILT)), PARTS, job)


@pytest.mark.parametrize("job", ["-n 2 --protocol sc", "-n 2 --vm mprotect --block 16K"])
def test_in_other_kinds_of_job(build, library, job):
    check_parts(linked_with(build, library(*PREBUILT)), PARTS, job)


def test_a_library_that_was_built_with_distribute(build, library):
    path = library(EDGEDSM, "cc", "--distribute", "-O2")
    result = check_parts(linked_with(build, path), PARTS + " callers_flag", "-n 4")
    at_exit, *others = [node["dsm"]["pages_guarded"] for node in result.stats["nodes"]]
    # The compiler links a prebuilt destructor into every library, and it reads a flag on node 0.
    assert at_exit <= 1 and others == [0] * 3


def test_a_library_whose_thread_locals_are_fixed(build, library):
    path = library(*PREBUILT, "-ftls-model=initial-exec")
    check_parts(linked_with(build, path), "own_thread thread_locals", "-n 2 -t 2")


@JOBS
def test_dlopen_loads_it_everywhere(build, library, folder, job):
    program = build("cc", "user.c", "-O1", "-fPIC", f"-Wl,-rpath,{folder}")
    check_parts(program, "handles " + PARTS, job, env={"LIBRARY": library(*PREBUILT).name})


def test_dlopen_follows_the_older_kind_of_run_path(build, library, folder):
    program = build("cc", "user.c", "-O1", "-fPIC", f"-Wl,--disable-new-dtags,-rpath,{folder}")
    check_parts(program, "handles", "-n 2", env={"LIBRARY": library(*PREBUILT).name})


def test_in_virtual_time(build, library, folder):
    (folder / "machine").write_text(machine_text())
    program = build("cc", "user.c", "-O1", "-fPIC", f"-Wl,-rpath,{folder}")
    job = f"-n 2 --virtual-time --machine {folder}/machine"
    check_parts(program, PARTS, job, env={"LIBRARY": str(library(*PREBUILT))})


def test_prebuilt_loads_and_stores_of_a_flag_in_the_programs_memory(build, library):
    check_parts(linked_with(build, library(*PREBUILT)), "callers_flag", "-n 2")


@pytest.mark.skipif(platform.machine() != "aarch64", reason="they are AArch64's instructions")
@pytest.mark.parametrize("options", ["-mno-outline-atomics", "-march=armv8.1-a -DBY_FENCES"])
def test_exclusive_pairs_lse_instructions_and_fences(build, library, options):
    program = linked_with(build, library(*PREBUILT, *options.split()))
    assert "spins" not in check_parts(program, "counters own_flag callers_flag", "-n 2").stderr


@JOBS
def test_what_the_standard_library_keeps(build, job):
    check(build("c++", "standard.cpp", "-std=c++20"), "exceptions settings global_locale", job)


@pytest.mark.parametrize("job", ["-n 1 -t 4", "-n 4"])
def test_libraries_as_debian_ships_them(build, job, tmp_path):
    packages = "mpfr gsl fftw3 lapacke openblas sqlite3 hdf5 zlib libcrypto".split()
    asked = subprocess.check_output(["pkg-config", "--cflags", "--libs", *packages], text=True)
    check(build("cc", "real.c", *asked.split()), REAL, job, env={"FOLDER": str(tmp_path)})


@pytest.mark.parametrize(
    ("way", "status", "message"),
    [
        ("stop", 0, "STOP converged"),
        ("error-stop", 1, "ERROR STOP diverged"),
        ("bounds", 2, "Index '4' of dimension 1 of array 'numbers' above upper bound of 3"),
        ("read", 2, "Bad integer for item 1 in list input"),
        ("warning", 0, "An array temporary was created"),
    ],
)
def test_fortran_speaks_from_any_node_and_keeps_its_files(build, tmp_path, way, status, message):
    program = build("fortran", "messages.f90", "-fcheck=all")
    result = run("-n", 2, "-t", 2, program, way, tmp_path / "results", check=False)
    assert result.status == status and message in result.stderr
    assert (tmp_path / "results").read_text() == "kept\n"
