"""A private network for the sandbox's servers, which have no passwords and would be open to every local user."""

import fcntl
import logging
import os
import socket
import struct
from pathlib import Path

log = logging.getLogger(__name__)
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP


def isolate() -> None:
    """Moves this process, and all that it starts, to a network namespace that has only a loopback interface.

    Warns if the system forbids that. Call it before any thread is started.
    """
    user, group = os.geteuid(), os.getegid()
    # A system may grant a namespace and no rights in it, and there is no way back. So a child process tries first.
    if not (child := os.fork()):
        try:
            _enter(user, group)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1] == 0:
        _enter(user, group)
    else:
        log.warning("This system allows no private network, so any local user can read the records until the end.")


def _enter(user: int, group: int) -> None:
    os.unshare(os.CLONE_NEWNET | (os.CLONE_NEWUSER if user else 0))
    if user:  # in the new user namespace, the account stays itself
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
