"""`deny.py CALL[=kill],... COMMAND...` runs a command with those system calls refused."""

import ctypes
import errno
import os
import sys

ALLOW, KILL_PROCESS, FAIL = 0x7FFF0000, 0x80000000, 0x00050000 | errno.EPERM

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
calls, *command = sys.argv[1:]
for call in calls.split(","):
    name, _, how = call.partition("=")
    number = seccomp.seccomp_syscall_resolve_name(name.encode())
    assert seccomp.seccomp_rule_add(rules, KILL_PROCESS if how else FAIL, number, 0) == 0, name
assert seccomp.seccomp_load(rules) == 0
os.execvp(command[0], command)
