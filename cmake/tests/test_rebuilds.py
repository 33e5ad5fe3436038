"""Tests that build or pack the whole project, which `./dev test-long` runs. They take minutes."""

import os
import shutil
import subprocess
from pathlib import Path

from jobs import BUILD, needs_lab

SOURCE = Path(__file__).parents[2]
OUTSIDE = Path(__file__).with_name("outside")
AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
CACHED = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []
JOBS = ["--parallel", os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0)))]
pytestmark = needs_lab


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done.stdout.splitlines()


def test_fetch_content_of_the_last_commit(tmp_path):
    (commit,) = call("git", "-C", SOURCE, "rev-parse", "HEAD")
    origin = [f"-DEDGEDSM_URL={SOURCE.as_uri()}", f"-DEDGEDSM_TAG={commit}"]
    call(*AS_USER, "cmake", "-S", OUTSIDE, "-B", tmp_path, "-G", "Ninja", *origin, *CACHED)
    call(*AS_USER, "cmake", "--build", tmp_path, *JOBS, "--target", "sum", "ranks", "edgedsm")
    assert {"sum 6", "ranks 3"} <= set(call(*AS_USER, "cmake", "--build", tmp_path, "-t", "run"))


def test_clang_builds_it_without_a_warning(tmp_path):
    compilers = os.environ | {"CC": "clang-22", "CXX": "clang++-22"}
    options = ["-DEDGEDSM_WERROR=ON", "-DEDGEDSM_TESTS=OFF", *CACHED]
    call("cmake", "-S", SOURCE, "-B", tmp_path, "-G", "Ninja", *options, env=compilers)
    call("cmake", "--build", tmp_path, *JOBS)
    lines = call(tmp_path / "bin/edgedsm", "run", "-n", 4, "lu", "--size", "test", "--verify")
    assert "VERIFIED" in lines


def test_the_debian_package(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("edgedsm_*.deb")
    (depends,) = call("dpkg-deb", "--field", package, "Depends")
    assert "libhwloc" in depends and "libssl" in depends and "mpi" not in depends
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    command = tmp_path / "root/usr/bin/edgedsm"
    assert "VERIFIED" in call(*AS_USER, command, "run", "lu", "--size", "test", "--verify")
