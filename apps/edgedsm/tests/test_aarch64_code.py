"""What the rewriter makes of AArch64 code, from a cross compiler and under QEMU."""

import shutil
import subprocess

import pytest

from jobs import BUILD

GCC = "aarch64-linux-gnu-gcc"
pytestmark = pytest.mark.skipif(
    not (shutil.which(GCC) and shutil.which("qemu-aarch64")), reason=f"it needs {GCC} and QEMU"
)
# In the runtime's place. A fence becomes a call, and so grows from one instruction to ten. A check
# of rights adds its address to a sum.
MAIN = r"""#include <stdio.h>
#include <stdlib.h>
long checked;
__asm__(".text; .globl edgedsm_instruction, edgedsm_check;"
        "edgedsm_check: stp x0, x1, [sp, -16]!; ldr x0, [sp, 16];"
        "adrp x16, checked; ldr x1, [x16, :lo12:checked]; add x1, x1, x0;"
        "str x1, [x16, :lo12:checked]; ldp x0, x1, [sp], 16;"
        "edgedsm_instruction: ret");
int tested(int);
int main(int argc, char** argv) {
  while (*++argv) printf("%d\n", tested(atoi(*argv)));
}
"""


def fences(count):
    return '__asm__ volatile("{}");'.format(r"dmb ish\n" * count)


def results(folder, body, arguments, form, before=""):
    """Checks that the compiler has chosen `form`, and runs the function on each argument."""

    def output_of(*command, **more):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **more)
        assert done.returncode == 0, done.stderr[:1000]
        return done.stdout

    source = f"{before}\nint tested(int given) {{ {body} }}"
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


@pytest.mark.parametrize(
    ("access", "address", "form"),
    [
        ("*at", "at", "[x0]"),
        ("at[-3]", "&at[-3]", "[x0, -24]"),
        ("at[3001]", "&at[3001]", "[x0, 24008]"),
        ("((volatile char*)at)[index * 8]", "&at[index]", "sxtw]"),
        ("(at[(long)index * index] = 5)", "&at[index * index]", "lsl 3]"),
        ("*(volatile __int128*)(at + 1)", "2 * (long)(at + 1) + 8", "ldp\tx"),
        ("({ volatile long own; *where = &own; own = 5; })", "*where", "[sp, "),
    ],
)
def test_a_volatile_access_has_its_address_checked_before_and_after(
    tmp_path, access, address, form
):
    before = f"""extern long checked; long words[4000]; volatile long* noted;
        __attribute__((noipa)) long use(volatile long* at, int index, volatile long** where) {{
          return {access};
        }}"""
    body = f"""volatile long *at = words + 3, **where = &noted;
        int index = given;
        for (int word = 0; word < 4000; ++word) words[word] = 5;
        long value = use(at, index, where);
        return value + 10 * (checked == 2 * (long)({address}));"""
    assert results(tmp_path, body, [7], form, before) == [15]
