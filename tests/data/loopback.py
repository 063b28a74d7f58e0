"""Runs a command that starts servers in a network namespace whose only interface is the loopback.

unshare -rn python tests/data/loopback.py COMMAND...
"""

import fcntl
import os
import socket
import struct
import sys

# From <linux/sockios.h> and <net/if.h>.
_GET_FLAGS, _SET_FLAGS, _UP, _REQUEST = 0x8913, 0x8914, 1, "16sH22x"


def is_isolated():
    """Whether no interface but the loopback is up."""
    with socket.socket() as any_socket:
        for _, name in socket.if_nameindex():
            flags = fcntl.ioctl(any_socket, _GET_FLAGS, struct.pack(_REQUEST, name.encode(), 0))
            if name != "lo" and struct.unpack(_REQUEST, flags)[1] & _UP:
                return False
    return True


def isolated(*command):
    """The same command, run so that it can reach nothing but itself."""
    return ["unshare", "-rn", sys.executable, "-P", __file__, *command]


if __name__ == "__main__":
    if not is_isolated():
        sys.exit("This has a network. Start it with `unshare -rn`.")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack(_REQUEST, b"lo", _UP))
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | {"RAY_USAGE_STATS_ENABLED": "0"})
