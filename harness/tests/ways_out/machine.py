"""Runs a command on a made-up machine that has loopback alone, a collector and a log service.

`confined` is a container's default: an ordinary user, no namespace, and no `pidfd_getfd`.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

NEW_USER, NEW_NETWORK = 0x10000000, 0x40000000
SET_INTERFACE_FLAGS, PIDFD_GETFD = 0x8914, 438
libc = ctypes.CDLL(None)


def become(user, also=0):
    own_user, own_group = os.geteuid(), os.getegid()
    if libc.unshare(NEW_USER | also) != 0:
        sys.exit("no user namespace")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {own_user} 1")
    Path("/proc/self/gid_map").write_text(f"{user} {own_group} 1")


def refuse(call):
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program))) == 0


become(0, NEW_NETWORK)
fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))
collector = socket.create_server(("127.0.0.1", 4317))
log_service = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
Path("service.sock").unlink(missing_ok=True)
log_service.bind("service.sock")
if sys.argv[1] == "confined":
    Path("/proc/sys/user/max_user_namespaces").write_text("1")
    become(1000)
    refuse(PIDFD_GETFD)
Path("machine-is-ready").touch()
sys.exit(os.spawnvp(os.P_WAIT, sys.argv[2], sys.argv[2:]))
