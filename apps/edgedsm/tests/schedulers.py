"""What must hold under any scheduler. A test file inherits `Scheduled` and supplies `start`."""

import json
import subprocess

import pytest

from jobs import ACTOR, BUILD, HIDE_AVX2, needs_avx2

LU = BUILD / "libexec/edgedsm/lu"
# PMIx closes its connection with this call, so the scheduler hears late that the task has left.
SLOW_SHUTDOWN = """
#include <stdlib.h>
#include <unistd.h>
int shutdown(int socket, int how) { return getenv("SLOW") ? usleep(500000) : 0; }
"""


class Scheduled:
    """`start(*command, **variables)` runs three tasks: two on alpha, and one on beta."""

    def test_tasks_find_each_other_and_share_a_secret_key(self, site, start):
        keys = []
        for _ in range(2):
            with site.watching("beta", "office") as seen:
                done = start(ACTOR, "exchange=300", "exchange=0", "place", "key", "report={}")
            assert done.returncode == 0, done.stderr
            lines = sorted(done.stdout.splitlines(), key=lambda line: (len(line), line))
            assert lines[:3] == [
                "0 of 3, 0 of 2 here",
                "1 of 3, 1 of 2 here",
                "2 of 3, 0 of 1 here",
            ]
            assert len(lines) == 6 and len(set(lines[3:])) == 1 and len(lines[3]) == 64
            keys.append(lines[3])
            # Node 1's share of the exchange can be read on the wire, and the key cannot.
            assert bytes(range(1, 100)) in seen and bytes.fromhex(lines[3]) not in seen
        assert keys[0] != keys[1]

    @pytest.mark.parametrize("variables", [{}, {"EDGEDSM_SECURE": "off"}], ids=["default", "off"])
    def test_frames_are_encrypted_unless_that_is_turned_off(self, site, start, variables):
        # The scheduler sends the command line and the output in the clear.
        script = f'"{ACTOR}" write=hidden"-words" report={{}} | tr a-z A-Z'
        with site.watching("beta", "office") as seen:
            done = start("sh", "-c", script, **variables)
        assert done.returncode == 0 and "HIDDEN-WORDS" in done.stdout, done.stderr
        assert (b"hidden-words" in seen) == bool(variables)

    @needs_avx2
    def test_tasks_start_again_with_the_features_that_all_hosts_have(self, start):
        script = f'[ "$(hostname)" = alpha ] || export {HIDE_AVX2}; exec "$0" chosen-versions'
        done = start("sh", "-c", script, BUILD / "tests/dsm-confined")
        assert done.returncode == 0 and "same" in done.stdout.split(), done.stderr
        assert "the processor of node 2 lacks AVX2" in done.stderr

    @needs_avx2
    def test_a_task_that_is_slow_to_start_again_is_waited_for(self, site, start):
        source, library = site.folder / "slow.c", site.folder / "slow.so"
        source.write_text(SLOW_SHUTDOWN)
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        script = (
            f'[ "$(hostname)" = alpha ] || export {HIDE_AVX2}; '
            '[ "$PMIX_RANK" != 1 ] || export SLOW=1; '
            f'LD_PRELOAD={library} exec "$0" chosen-versions'
        )
        done = start("sh", "-c", script, BUILD / "tests/dsm-confined")
        assert done.returncode == 0 and "same" in done.stdout.split(), done.stderr

    def test_a_dsm_program_gets_equal_addresses_and_verifies(self, start):
        done = start(LU, "--size", "test", "--verify")
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines().count("VERIFIED") == 1
        assert "randomisation" not in done.stderr

    def test_the_statistics_are_gathered(self, site, start):
        path = site.folder / "stats.json"
        done = start(LU, "--size", "test", "--verify", EDGEDSM_STATS=str(path), EDGEDSM_BLOCK="8K")
        assert done.returncode == 0 and "lu on 3 nodes" in done.stderr, done.stderr
        stats = json.loads(path.read_text())
        assert (stats["failed"], stats["verified"]) == (False, True)
        config = stats["config"]
        assert config["hosts"] == ["alpha", "alpha", "beta"] and config["mtu"] is None
        assert (config["block"], config["arguments"]) == (8192, ["--size", "test", "--verify"])
        assert config["secure"] is True
        sent = [node["network"]["data_frames"] for node in stats["nodes"]]
        assert min(sent) > 0 and sum(sent) == stats["totals"]["data_frames"]

    @pytest.mark.parametrize(
        ("command", "cause"),
        [
            ([LU, "--no-such-flag"], "exited with status"),
            ([ACTOR, "exchange=1", "fail=x"], "in order"),
        ],
    )
    def test_a_failed_run_leaves_no_good_statistics(self, site, start, command, cause):
        path = site.folder / "stats.json"
        path.write_text('{"failed": false}')
        assert start(*command, EDGEDSM_STATS=str(path)).returncode != 0
        stats = json.loads(path.read_text())
        assert stats["failed"] and cause in stats["failure"]

    def test_a_file_that_cannot_be_written_is_refused_before_the_run(self, start):
        done = start(LU, "--size", "test", "--verify", EDGEDSM_STATS="/no/such/folder/stats.json")
        assert done.returncode != 0 and "/no/such/folder" in done.stderr and done.stdout == ""

    def test_a_failure_ends_the_job_and_names_the_host(self, start):
        done = start(ACTOR, "2:fail=no luck", "exchange=1")
        assert done.returncode != 0
        assert "edgedsm: node 2 on host beta: no luck" in done.stderr
