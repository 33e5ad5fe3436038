"""Runs the bundled programs, directly or on a cluster, and reads their verdicts."""

import os
import subprocess

from jobs import BUILD, PATIENCE_S, run

NATIVE = BUILD / "libexec" / "edgedsm" / "native"


def native(program, *arguments, status=0, stdin=b""):
    """Runs the native build with no launcher. Returns its output, or its message if it refuses."""
    done = subprocess.run(
        [NATIVE / program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        timeout=PATIENCE_S,
        check=False,
        env={name: value for name, value in os.environ.items() if not name.startswith("EDGEDSM_")},
    )
    output, message = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, f"{program} {arguments}:\n{output}\n{message}"
    return message or output


def verified(program, *options):
    """Asserts that the test size verifies under `edgedsm run OPTIONS...`; gives the statistics."""
    result = run(*options, program, "--size", "test", "--verify")
    assert "VERIFIED" in result.stdout.splitlines()
    assert result.stats["verified"] is True
    assert result.stats["roi_seconds"] > 0
    return result.stats
