"""What someone who watches a site's switch sees, and what the privileged helper hands out."""

import pytest

from jobs import ACTOR, HELPER, needs_lab, run

SECRET = "the-quick-brown-fox"
TWO = "alpha nics=a0\nbeta nics=b1\n"


@pytest.mark.parametrize("link_type", ["packet", "udp"])
@pytest.mark.parametrize("secure", [False, True])
def test_the_data_is_hidden_unless_secure_is_off(site, link_type, secure):
    options = ["--link-type", link_type, *([] if secure else ["--secure=off"])]
    with site.watching("beta", "b1") as seen:
        result = site.run(*options, ACTOR, f"write={SECRET}", "report={}", hosts=TWO)
    assert result.stdout == f"{SECRET}\n"
    assert (SECRET.encode() in seen) != secure
    assert result.stats["config"]["secure"] is secure


def test_the_lab_is_in_the_clear_unless_the_flag_or_its_variable_is_given():
    def is_secure(*options, **more):
        return run(*options, "true", **more).stats["config"]["secure"]

    assert not is_secure() and is_secure("--secure") and is_secure(env={"EDGEDSM_SECURE": "on"})


def test_the_key_is_fresh_and_not_on_the_wire(site):
    with site.watching("beta", "office") as seen:
        first, second = (site.run(ACTOR, "key", "report={}", hosts=TWO).stdout for _ in range(2))
    assert len(set(first.split())) == 1 and first != second
    assert b"SSH-2.0" in seen and bytes.fromhex(first.split()[0]) not in seen


def test_nodes_that_disagree_about_secure_do_not_start(site):
    script = f'[ "$EDGEDSM_NODE" = 0 ] || EDGEDSM_SECURE=off; exec "{ACTOR}" write=x'
    result = site.run("sh", "-c", script, hosts=TWO, check=False)
    assert (result.status, result.stdout) == (1, "") and ", secure" in result.stderr


@needs_lab
@pytest.mark.parametrize(
    "options", ["--loss 0.05", "--loss 0.05 --link-type udp", "--link-type pcap", "--copy-mode map"]
)
def test_secure_runs_verify(options):
    stats = run("-n", 4, "--secure", *options.split(), "lu", "--size", "test", "--verify").stats
    assert stats["verified"] is True and stats["totals"]["corrupt_frames"] == 0
    assert stats["totals"]["retransmitted_frames"] > 0 or "loss" not in options


def test_the_helpers_socket_receives_only_multiedge_frames(site):
    script = """import socket, subprocess, sys
def from_helper():
    near, far = socket.socketpair()
    subprocess.run(sys.argv[1], stdin=far, check=True)
    return socket.socket(fileno=socket.recv_fds(near, 1, 1)[1][0])
sender, receiver = from_helper(), from_helper()
try:
    receiver.setsockopt(socket.SOL_SOCKET, 27, 0)  # SO_DETACH_FILTER
except PermissionError:
    print("locked")
receiver.bind(("lo", 3))  # ETH_P_ALL
def datagram(first="45", fragment="4000", protocol="11", address="e00000fe", port="4d44"):
    return f"0800 {first}00 0040 0000 {fragment} 01{protocol} 0000 a9fe0001 {address} c000 {port}"
others = [datagram(first="46"), datagram(fragment="2000"), datagram(fragment="0001"),
          datagram(protocol="06"), datagram(address="e00000fb"), datagram(port="4d43"),
          datagram(port="4d46"), "88b6"]
ours = ["88b5", datagram(), datagram(port="4d45")]
for number, head in enumerate(others + ours):
    sender.sendto(bytes(12) + bytes.fromhex(head) + bytes([number] * 46), ("lo", 0))
seen = set()
while len(others + ours) - 1 not in seen:
    seen.add(receiver.recv(200)[-1])
print(*sorted(number - len(others) for number in seen))
"""
    done = site.command("python3", "-Sc", script, HELPER, host="alpha")
    assert done.stdout.split() == ["locked", "0", "1", "2"], done.stderr
