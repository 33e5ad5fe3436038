"""Rewritten AArch64 code is longer, and its switch tables and branches must still reach."""

import shutil
import subprocess

import pytest

from jobs import BUILD

GCC = "aarch64-linux-gnu-gcc"
pytestmark = pytest.mark.skipif(
    not (shutil.which(GCC) and shutil.which("qemu-aarch64")), reason=f"it needs {GCC} and QEMU"
)
# In the runtime's place. A fence becomes a call of it, and so grows from one instruction to ten.
MAIN = r"""#include <stdio.h>
#include <stdlib.h>
__asm__(".globl edgedsm_instruction; edgedsm_instruction: ret");
int tested(int);
int main(int argc, char** argv) {
  while (*++argv) printf("%d\n", tested(atoi(*argv)));
}
"""


def fences(count):
    return '__asm__ volatile("{}");'.format(r"dmb ish\n" * count)


def results(folder, body, arguments, form):
    """Checks that the compiler has chosen `form`, and runs the function on each argument."""

    def output_of(*command, **more):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **more)
        assert done.returncode == 0, done.stderr[:1000]
        return done.stdout

    source = f"int tested(int given) {{ {body} }}"
    assembly = output_of(GCC, "-O2", "-g", "-dP", "-S", "-xc", "-", "-o", "-", input=source)
    assert form in assembly
    (folder / "tested.s").write_text(output_of(BUILD / "tests/rewrite_aarch64", input=assembly))
    (folder / "main.c").write_text(MAIN)
    output_of(GCC, "-static", "main.c", "tested.s")
    return [int(line) for line in output_of("qemu-aarch64", "a.out", *map(str, arguments)).split()]


@pytest.mark.parametrize(("each", "form"), [(2, "sxtb"), (400, "sxth"), (4000, "sxtw")])
def test_each_entry_of_a_switch_table_leads_to_its_case(tmp_path, each, form):
    cases = "".join(f"case {at}: {fences(each)} return {at * at};" for at in range(16))
    found = results(tmp_path, f"switch (given) {{ {cases} }} return -1;", range(17), form)
    assert found == [*(at * at for at in range(16)), -1]


@pytest.mark.parametrize(
    ("condition", "count", "form"),
    [("given & 4", 2000, "\ttb"), ("given", 40000, "\tcb"), ("given > 3", 40000, "\tble")],
)
def test_a_conditional_branch_reaches_over_code_that_has_grown(tmp_path, condition, count, form):
    body = f"if (__builtin_expect({condition}, 1)) {{ {fences(count)} return 1; }} return 9;"
    assert results(tmp_path, body, [0, 4], form) == [9, 1]
