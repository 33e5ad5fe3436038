"""A lab node's program: `stamps.py FOLDER COUNT`, with no protocol at all.

Each node broadcasts COUNT frames on each link, which hold the time of sending. Into FOLDER/N.json,
node N writes a list for each link: the sender, number and age in seconds of each frame that came.
"""

import json
import os
import socket
import struct
import sys
import time
from pathlib import Path

ETHER_TYPE = 0x88B6
STAMP = struct.Struct("iid")
PATIENCE_S = 100


def main(folder, count):
    node, nodes = int(os.environ["EDGEDSM_NODE"]), int(os.environ["EDGEDSM_NODES"])
    links = {}
    for name in os.environ["EDGEDSM_NICS"].split(","):
        links[name] = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
        links[name].bind((name, ETHER_TYPE))
        links[name].settimeout(PATIENCE_S)
    Path(folder, f"{node}.ready").touch()
    deadline = time.monotonic() + PATIENCE_S
    while len(list(Path(folder).glob("*.ready"))) < nodes:
        assert time.monotonic() < deadline
        time.sleep(0.005)

    heard = []
    for name, link in links.items():
        for number in range(count):
            everyone = (name, ETHER_TYPE, 0, 0, b"\xff" * 6)
            link.sendto(STAMP.pack(node, number, time.monotonic()), everyone)
        heard.append([])
        for _ in range(count * (nodes - 1)):
            sender, number, sent = STAMP.unpack(link.recv(STAMP.size))
            heard[-1].append((sender, number, time.monotonic() - sent))
    Path(folder, f"{node}.json").write_text(json.dumps(heard))


main(sys.argv[1], int(sys.argv[2]))
