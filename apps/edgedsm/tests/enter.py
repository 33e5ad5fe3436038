"""`enter.py PID COMMAND...` runs a command in a lab process's namespaces, able to configure them.

Debian 12's nsenter cannot keep an ordinary user's capabilities across its exec.
"""

import ctypes
import os
import sys

CAP_NET_ADMIN, CAP_NET_RAW = 12, 13
CAPABILITY_VERSION_3 = 0x20080522
PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE = 47, 2

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


process, *command = sys.argv[1:]
for namespace in [os.open(f"/proc/{process}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]:
    checked(libc.setns(namespace, 0))

header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable; low words, then high
checked(libc.capget(header, sets))
sets[2] = 1 << CAP_NET_ADMIN | 1 << CAP_NET_RAW
checked(libc.capset(header, sets))
for capability in (CAP_NET_ADMIN, CAP_NET_RAW):
    checked(
        libc.prctl(PR_CAP_AMBIENT, *map(ctypes.c_ulong, (PR_CAP_AMBIENT_RAISE, capability, 0, 0)))
    )
os.execvp(command[0], command)
