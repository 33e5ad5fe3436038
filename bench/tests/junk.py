"""`junk.py INTERFACE COUNT`, inside a lab node: for each of COUNT frames that the node sends, it
sends a copy, a damaged copy, a shortened copy and a broadcast of noise."""

import random
import socket
import sys

ALL_TYPES = 3
MULTIEDGE = b"\x88\xb5"

interface, count = sys.argv[1], int(sys.argv[2])
assert interface.startswith("lab")
chance = random.Random(1)
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
link.bind((interface, ALL_TYPES))
link.settimeout(100)
while count > 0:
    frame, (_, _, direction, *_) = link.recvfrom(65536)
    if direction != socket.PACKET_OUTGOING or frame[12:14] != MULTIEDGE:
        continue
    damaged = bytearray(frame)
    damaged[chance.randrange(14, len(frame))] ^= 1 << chance.randrange(8)
    noise = b"\xff" * 6 + frame[6:14] + chance.randbytes(chance.randrange(200))
    for junk in (frame, damaged, frame[: chance.randrange(14, len(frame))], noise):
        link.send(junk)
    count -= 1
