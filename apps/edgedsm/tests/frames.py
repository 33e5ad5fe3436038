"""A lab node's program: `frames.py FOLDER COUNT`, with no protocol at all.

Node 0 sends COUNT numbered frames to node 1 on each link. Node 1 prints, as JSON, the numbers that
arrived on each. The nodes keep in step through files in FOLDER.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path

ETHER_TYPE = 0x88B6
FRAME_BYTES = 1000


def await_file(path):
    deadline = time.monotonic() + 100
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def open_link(name):
    link = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
    link.bind((name, ETHER_TYPE))
    link.setblocking(False)
    return link


def send(links, count):
    for number in range(count):
        for rail, link in enumerate(links):
            target = (f"lab{rail}", ETHER_TYPE, 0, 0, bytes([2, 0xED, 0, rail, 0, 2]))
            link.sendto(number.to_bytes(4, "big").ljust(FRAME_BYTES - 14), target)


def drain(link):
    try:
        while True:
            yield int.from_bytes(link.recv(4), "big")
    except BlockingIOError:
        return


def main(folder, count):
    ready, sent = Path(folder, "ready"), Path(folder, "sent")
    links = [open_link(name) for name in os.environ["EDGEDSM_NICS"].split(",")]
    if os.environ["EDGEDSM_NODE"] == "0":
        await_file(ready)
        send(links, int(count))
        time.sleep(0.2)
        sent.touch()
    elif os.environ["EDGEDSM_NODE"] == "1":
        ready.touch()
        await_file(sent)
        print(json.dumps([list(drain(link)) for link in links]))


main(*sys.argv[1:])
