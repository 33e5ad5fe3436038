"""`record.py INTERFACE FILE` appends every frame that crosses an interface to a file, for 5 min."""

import socket
import sys
import time

ETH_P_ALL = 3

interface, path = sys.argv[1:]
tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
tap.bind((interface, ETH_P_ALL))
tap.settimeout(300)
until = time.monotonic() + 300
with open(path, "ab", buffering=0) as file:
    while time.monotonic() < until:
        file.write(tap.recv(1 << 17))
