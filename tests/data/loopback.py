"""Runs tests that start servers in a network namespace whose only interface is the loopback."""

import fcntl
import shutil
import socket
import struct
import subprocess
import sys

import pytest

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


def run_isolated(*arguments):
    """Runs pytest in a child process that can reach nothing but itself, and fails if it does."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("This system gives no network namespace (`unshare -rn`), and servers start only in one.")
    command = ["unshare", "-rn", sys.executable, __file__, "-q", "-p", "no:cacheprovider", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


if __name__ == "__main__":
    sys.path.pop(0)  # This folder, whose modules would hide packages of the same name.
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack(_REQUEST, b"lo", _UP))
    sys.exit(pytest.main(sys.argv[1:]))
