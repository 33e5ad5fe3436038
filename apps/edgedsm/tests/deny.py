"""`deny.py CALL[:N:VALUE][=kill],... COMMAND...` runs a command with those system calls refused.

With `:N:VALUE`, a call is refused only if its argument N has that value.
"""

import ctypes
import errno
import os
import struct
import sys

ALLOW, KILL_PROCESS, FAIL = 0x7FFF0000, 0x80000000, 0x00050000 | errno.EPERM
EQUAL = 4

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
calls, *command = sys.argv[1:]
for call in calls.split(","):
    name, _, how = call.partition("=")
    name, *argument = name.split(":")
    number = seccomp.seccomp_syscall_resolve_name(name.encode())
    test = struct.pack("IIQQ", int(argument[0]), EQUAL, int(argument[1], 0), 0) if argument else b""
    action = KILL_PROCESS if how else FAIL
    assert seccomp.seccomp_rule_add_array(rules, action, number, len(argument) // 2, test) == 0, (
        name
    )
assert seccomp.seccomp_load(rules) == 0
os.execvp(command[0], command)
