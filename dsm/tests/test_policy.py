"""`--policy`: what it ignores and what it refuses. The installation's tests run the tutorial."""

import subprocess

import pytest

from jobs import BUILD, run

UNRULY = BUILD / "tests" / "unruly_policy.so"
PROGRAM = BUILD / "tests" / "false_sharing"


@pytest.mark.parametrize(
    "wrong", ["none", "page", "intent", "claim", "verdict", "barrier", "passed"]
)
def test_advice_out_of_range_is_ignored_and_counted(wrong):
    stats = run("-n", 3, "--policy", UNRULY, "--protocol-options", f"wrong={wrong}", PROGRAM).stats
    assert stats["verified"] and stats["config"]["protocol_settings"] == {"wrong": wrong}
    assert (stats["dsm"]["policy_advice_ignored"] > 0) == (wrong != "none")
    assert stats["dsm"]["intervals_seen"] == stats["dsm"]["intervals"] > 0


def refusal(*options):
    result = run(*options, PROGRAM, check=False)
    assert result.status != 0
    return result.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("const unsigned edgedsm_policy[4] = {77};", "built for interface 77, and this is 2"),
        ("int other;", "it has no policy: end its source with EDGEDSM_POLICY"),
    ],
)
def test_a_wrong_library_is_refused(tmp_path, source, cause):
    library = tmp_path / "wrong.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    assert cause in refusal("--policy", library)


def test_wrong_options_are_refused():
    assert "No such file" in refusal("--policy", "absent.so")
    assert "takes no advice" in refusal("--policy", UNRULY, "--protocol", "sc")
    message = refusal("--policy", UNRULY, "--protocol-options", "deep=1")
    assert "unruly_policy.so has no setting 'deep'" in message and "wrong=none|page" in message
