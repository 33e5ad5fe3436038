"""Counters and profiles reach the launcher over ssh, also from a job that fails."""

import json

from jobs import BUILD


def test_a_crash_on_another_host_leaves_counters_and_profiles(site) -> None:
    program = BUILD / "tests" / "dsm-observed"
    options = ["-n", 2, "--sharing", "--trace", "/dev/stdout"]
    result = site.run(*options, program, "crash", check=False)
    assert "SIGABRT" in result.stats["failure"]
    assert [node["roi"]["dsm"]["lock_transfers"] for node in result.stats["nodes"]] == [5, 4]
    sharing = result.stats["sharing"]
    assert sharing["warnings"] == []
    assert [(lock["name"], lock["waits"]) for lock in sharing["locks"]] == [("hot_lock", 10)]
    events = json.loads(result.stdout)["traceEvents"]
    assert {event["pid"] for event in events if event["name"] == "barrier"} == {1, 2}
