"""Jobs under the limits that batch systems set, and on hosts that were set up differently."""

import re
import subprocess
from pathlib import Path

import pytest

from jobs import BUILD, HIDE_AVX2, needs_avx2, needs_lab, run

CONFINED = BUILD / "tests" / "dsm-confined"
# With this variable a node starts as it does on a host of a real cluster.
ON_A_HOST = {"EDGEDSM_HOST": "here"}
pytestmark = pytest.mark.skipif(
    "-fsanitize" in (BUILD / "CMakeCache.txt").read_text(),
    reason="sanitizers need unlimited addresses, and have stacks of their own",
)


def run_after(script, case, *options, **more):
    """Each node runs the shell's `script` first."""
    return run(*options, "sh", "-ec", f'{script}; exec "$0" {case}', CONFINED, **more)


def on_node_1(script):
    return f'if [ "$EDGEDSM_NODE" = 1 ]; then {script}; fi'


@pytest.mark.parametrize(
    "difference",
    ["ulimit -s unlimited", "ulimit -s 300000", f"export LD_LIBRARY_PATH=/{'long/' * 600}"],
    ids=["unlimited stack", "large stack", "search path"],
)
def test_pointers_into_libraries_hold_between_hosts_that_differ(difference):
    result = run_after(on_node_1(difference), "library-pointers", env=ON_A_HOST)
    assert result.stdout == "printed by node 1\ndone\n"


@needs_lab
def test_pointers_into_libraries_hold_with_another_cache_of_libraries(tmp_path):
    cache = tmp_path / "ld.so.cache"
    cache.write_bytes(Path("/etc/ld.so.cache").read_bytes() + bytes(100_000))
    mount = f'mount --bind {cache} /etc/ld.so.cache; exec "$0" library-pointers'
    script = on_node_1(f"exec unshare -m sh -ec '{mount}' \"$0\"")
    result = run_after(script, "library-pointers", env=ON_A_HOST)
    assert result.stdout == "printed by node 1\ndone\n"


def test_the_restart_leaves_the_programs_limits_and_variables_as_they_were():
    tunable = {"GLIBC_TUNABLES": "glibc.malloc.perturb=0"}
    result = run_after("ulimit -s unlimited", "surroundings", env=ON_A_HOST | tunable)
    assert result.stdout == "stack -1\nGLIBC_TUNABLES=glibc.malloc.perturb=0\ndone\n"


@needs_avx2
@pytest.mark.parametrize("lesser", [0, 1])
def test_the_c_library_uses_only_the_features_that_every_host_has(lesser):
    script = f'[ "$EDGEDSM_NODE" != {lesser} ] || export {HIDE_AVX2}'
    result = run_after(script, "chosen-versions", env=ON_A_HOST)
    assert result.stdout == "same\ndone\n"
    assert f"the processor of node {lesser} lacks AVX2, " in result.stderr


@needs_avx2
def test_hiding_features_leaves_the_programs_variables_as_they_were():
    result = run_after(on_node_1(f"export {HIDE_AVX2}"), "surroundings", env=ON_A_HOST)
    assert result.stdout.splitlines()[1:] == ["done"] and "lacks AVX2" in result.stderr


@pytest.mark.parametrize(("kind", "words"), [("sha1", "build ID "), ("none", "no build ID, hash ")])
def test_another_build_of_a_library_is_named_though_its_size_is_the_same(tmp_path, kind, words):
    def build(node, value):
        (tmp_path / str(node)).mkdir(exist_ok=True)
        command = f"cc -shared -Wl,--build-id={kind} -xc - -o {node}/libown.so".split()
        subprocess.run(command, input=f"int own = {value};", text=True, cwd=tmp_path, check=True)

    script = f"export LD_PRELOAD={tmp_path}/$EDGEDSM_NODE/libown.so"
    build(0, 1)
    build(1, 1)
    assert run_after(script, "library-pointers", env=ON_A_HOST).stdout.endswith("done\n")
    build(1, 2)
    result = run_after(script, "library-pointers", env=ON_A_HOST, check=False)
    assert (result.status, result.stdout) == (1, "")
    assert f"node 1 has libown.so ({words}" in result.stderr


@pytest.mark.parametrize("env", [{}, ON_A_HOST], ids=["lab", "host"])
@pytest.mark.parametrize("limit", ["unlimited", "2000000"])
def test_a_large_stack_limit_gives_main_and_workers_a_large_stack(limit, env):
    assert run_after(f"ulimit -s {limit}", "large-locals", "-t", 2, env=env).stdout == "done\n"


@pytest.mark.parametrize(("case", "worker"), [("overflow-in-main", 0), ("overflow-in-a-worker", 1)])
def test_an_overflow_is_named_with_its_cure(case, worker):
    message = run_after("ulimit -s 8192", case, check=False).stderr
    assert re.search(
        rf"stack overflow in worker {worker}, .* 8\d\d\d KiB: raise `ulimit -s`", message
    )


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("ulimit -v 4000000", ["-t", 4]),
        ("ulimit -v 4000000", ["--sharing", "--protocol", "sc"]),
        ("ulimit -v 4000000; ulimit -s unlimited", ["-t", 2]),
        (on_node_1("ulimit -d 4000000"), []),
        ("ulimit -f 4000000", []),
    ],
)
def test_the_defaults_fit_a_limit_and_say_so(script, options):
    result = run_after(script, "block", *options, env=ON_A_HOST)
    limit = re.search(r"ulimit -\w", script)[0]
    assert re.search(rf"`{limit}` .* leaves room for a shared heap of \d+ MiB", result.stderr)


@pytest.mark.parametrize("mib", range(128, 132))
def test_the_memory_file_keeps_within_a_limit_that_it_nearly_fills(mib):
    limit = f"--fsize={(mib << 20) + (256 << 10)}"
    assert run(CONFINED, "library-pointers", wrapper=["prlimit", limit]).stdout.endswith("done\n")


def test_a_limit_too_low_for_placing_libraries_still_runs_equal_hosts():
    result = run_after("ulimit -v 1000000", "library-pointers", env=ON_A_HOST)
    assert result.stdout == "printed by node 1\ndone\n"


def test_the_command_itself_fits_the_limit():
    assert run(CONFINED, "block", wrapper=["prlimit", "--as=4096000000"]).stdout == "done\n"


@needs_lab
def test_the_defaults_fit_a_kernel_that_does_not_overcommit(tmp_path):
    (tmp_path / "mode").write_text("2\n")
    (tmp_path / "meminfo").write_text("CommitLimit: 9000000 kB\nCommitted_AS: 1000000 kB\n")
    script = f"""mount --bind {tmp_path}/mode /proc/sys/vm/overcommit_memory
        mount --bind {tmp_path}/meminfo /proc/meminfo; exec "$@" """
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "-"]
    message = run(CONFINED, "block", wrapper=wrapper).stderr
    assert re.search(r"vm.overcommit_memory=2.* of 3906 MiB .*leaves room", message)


def test_a_heap_that_does_not_fit_is_refused_with_one_that_does():
    message = run_after("ulimit -v 4000000", "block", "--heap", "2G", check=False).stderr
    cure = re.search(r"`ulimit -v` of 3906 MiB .* give --heap (\w+)", message)
    assert "leaves room" not in run_after("ulimit -v 4000000", "block", "--heap", cure[1]).stderr


def test_a_limit_that_no_heap_fits_is_named():
    message = run_after("ulimit -v 200000", "block", check=False).stderr
    assert re.search(r"`ulimit -v` of 195 MiB .* raise it", message) and "--heap" not in message


def test_a_kernel_with_large_pages_is_refused():
    result = run_after(f"export LD_PRELOAD={BUILD}/tests/liblarge-pages.so", "block", check=False)
    assert result.status == 1 and "this kernel's pages are of 64 KiB" in result.stderr
