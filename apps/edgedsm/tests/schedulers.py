"""What must hold under any scheduler. A test file inherits `Scheduled` and supplies `start`."""

import pytest

from jobs import ACTOR, BUILD

LU = BUILD / "libexec/edgedsm/lu"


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

    @pytest.mark.parametrize("secure", ["off", "on"])
    def test_a_dsm_program_gets_equal_addresses_and_verifies(self, start, secure):
        done = start(LU, "--size", "test", "--verify", EDGEDSM_SECURE=secure)
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines().count("VERIFIED") == 1
        assert "randomisation" not in done.stderr

    def test_a_failure_ends_the_job_and_names_the_host(self, start):
        done = start(ACTOR, "2:fail=no luck", "exchange=1")
        assert done.returncode != 0
        assert "edgedsm: node 2 on host beta: no luck" in done.stderr
