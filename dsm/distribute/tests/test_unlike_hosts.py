"""Libraries whose variables are shared, on hosts whose processors or files differ."""

import platform
import subprocess

import pytest

from jobs import EDGEDSM, run

# Preloaded, it makes node 1's processor seem to lack SSE3, by which the C library chooses nothing.
OLDER_PROCESSOR = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/platform/x86.h>
const struct cpuid_feature* __x86_get_cpuid_feature_leaf(unsigned leaf) {
  static struct cpuid_feature shown;
  const struct cpuid_feature* (*real)(unsigned) = dlsym(RTLD_NEXT, __func__);
  shown = *real(leaf);
  if (leaf == CPUID_INDEX_1 && atoi(getenv("EDGEDSM_NODE")) == 1) shown.cpuid_array[2] &= ~1U;
  return &shown;
}
"""
OPENS = r"""#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char** argv) { puts(dlopen(argv[1], RTLD_NOW) ? "opened" : dlerror()); }
"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it mocks x86's features")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("unlike")
    build(made, OLDER_PROCESSOR if platform.machine() == "x86_64" else "", "older.so")
    build(made, OPENS, "opens", EDGEDSM, "cc", "--distribute", "-xc")
    return made


def build(folder, source, name, *compiler):
    command = [*(compiler or ["cc", "-shared", "-fPIC", "-xc"]), "-", "-o", folder / name]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / name


def run_on_unlike(folder, *command):
    return run("-n", 2, "env", f"LD_PRELOAD={folder}/older.so", *command, check=False)


@on_x86
def test_a_library_that_asks_the_processor_is_named_with_the_feature(folder):
    assert run_on_unlike(folder, folder / "opens", "libz.so.1").stdout == "opened\n"
    assert run("-n", 2, folder / "opens", "libfftw3.so.3").stdout == "opened\n"
    result = run_on_unlike(folder, folder / "opens", "libfftw3.so.3")
    assert (result.status, result.stdout) == (1, "")
    assert "libfftw3.so.3 has code that chooses" in result.stderr
    assert "the processor of node 1 lacks SSE3, which that of node 0 has" in result.stderr


@on_x86
@pytest.mark.parametrize(("product", "output"), [("a * a", "16.0\n"), ("matmul(a, a)", "")])
def test_fortran_is_refused_only_for_matmul(folder, product, output):
    source = f"real :: a(2, 2) = 2\nprint '(f0.1)', sum({product})\nend\n"
    compiler = [EDGEDSM, "fortran", "--distribute", "-ffree-form", "-xf95"]
    result = run_on_unlike(folder, build(folder, source, "product", *compiler))
    assert result.stdout == output
    assert ("the program calls Fortran's MATMUL" in result.stderr) == (output == "")


def test_dlopen_of_another_build_is_named(folder):
    for node in (0, 1):
        (folder / str(node)).mkdir()
        build(folder, f"int own = {node + 1};", f"{node}/libown.so")
    script = f"cd {folder}/$EDGEDSM_NODE; exec ../opens /proc/self/cwd/libown.so"
    result = run("-n", 2, "sh", "-c", script, check=False)
    assert result.status == 1 and "libown.so, or a library that it needs, is not" in result.stderr
