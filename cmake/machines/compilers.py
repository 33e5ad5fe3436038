"""The newest GCC and Clang of conda-forge, with its newest fmt and this host's other libraries."""

import platform
import shlex
from pathlib import Path

import builds
import lab_checks
from commands import SOURCE, STORE, Skip, Word, call, expect, need
from results import Results

# The packages, the C compiler, the C++ compiler, and their own flags. Clang's default configuration
# would put its private copy of ICU before the host's.
COMPILERS = {
    "gcc": (["gxx", "gfortran"], "gcc", "g++", []),
    "clang": (["clangxx", "llvm-openmp"], "clang", "clang++", ["--no-default-config"]),
}


def environment(name: str, *packages: str) -> Path:
    """It is kept: remove the folder to get newer versions."""
    prefix = STORE / f"conda-{name}"
    if not all(any(prefix.glob(f"conda-meta/{package}-[0-9]*.json")) for package in packages):
        need("micromamba")
        only_conda_forge = ["--override-channels", "--channel", "conda-forge"]
        call("micromamba", "create", "--yes", "--prefix", prefix, *only_conda_forge, *packages)
    return prefix


def distribute_tests(results: Results, build: Path, prefix: Path, flags: list[str]) -> None:
    """The tests of --distribute, whose programs are compiled by the GCC in `prefix`."""
    variables = {"EDGEDSM_BUILD_DIR": str(build), "PYTHONDONTWRITEBYTECODE": "1"}
    variables["XDG_CACHE_HOME"] = str(build / "cache")
    for variable, name in {"CC": "gcc", "CXX": "g++", "FC": "gfortran"}.items():
        wrapper = build / name
        command = shlex.join([str(prefix / "bin" / name), *flags])
        wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        wrapper.chmod(0o755)
        variables[f"EDGEDSM_{variable}"] = str(wrapper)
    command_tests = SOURCE / "apps/edgedsm/tests"
    files = [command_tests / "test_toolchain.py", command_tests / "test_links.py"]
    for file in [*files, *sorted(SOURCE.glob("dsm/distribute/tests/test_*.py"))]:
        with results.check(f"--distribute: {file.name}"):
            need("pytest-3")
            call("pytest-3", "-q", file, variables=variables)


def check(name: str, results: Results, level: int) -> None:
    libraries = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
    if not libraries.is_dir():
        raise Skip(f"this host's libraries are not in {libraries}, as Debian's are")
    packages, c, cxx, own_flags = COMPILERS[name]
    prefix, fmt = environment(name, *packages), environment("fmt", "fmt")
    (fmt_record,) = fmt.glob("conda-meta/fmt-*.json")
    compiler = call(prefix / "bin" / cxx, "--version").splitlines()[0]
    results.describe(f"{compiler}, fmt {fmt_record.name.split('-')[1]}, -O{level}")

    host = ["--sysroot=/", f"-B{libraries}", f"-idirafter/usr/include/{libraries.name}"]
    linking = f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib -Wl,-rpath-link,{prefix}/lib:{libraries}"
    settings: dict[str, Word] = {
        "CMAKE_C_COMPILER": prefix / "bin" / c,
        "CMAKE_CXX_COMPILER": prefix / "bin" / cxx,
        "CMAKE_LIBRARY_ARCHITECTURE": libraries.name,
        "fmt_DIR": fmt / "lib/cmake/fmt",
        **{f"CMAKE_{kind}_LINKER_FLAGS": linking for kind in ("EXE", "SHARED", "MODULE")},
        **builds.with_flags(*own_flags, *host),
        **builds.optimised(level),
    }
    folder = f"build-{name}"
    with results.step("builds without a warning"):
        builds.build(folder, settings)
    lab_checks.run_all(results, lab_checks.shell_of(SOURCE / folder), lab_checks.splash_programs())
    if name == "gcc":
        distribute_tests(results, SOURCE / folder, prefix, [*host, *linking.split()])
    else:
        with results.check("--distribute says that it needs GCC"):
            refused = f"! EDGEDSM_CC={prefix / 'bin' / c} edgedsm cc --distribute -c any.c"
            expect("is Clang", lab_checks.shell_of(SOURCE / folder)(refused))
