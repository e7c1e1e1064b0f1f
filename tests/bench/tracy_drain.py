"""Runs a Tracy client, and reads and discards its stream as a server would take it.

Start it in a network namespace of its own: the client broadcasts its presence.
"""

import fcntl
import os
import socket
import struct
import sys
import time

PROTOCOL_VERSION = 76  # of the release that tests.mk installs
PORT = 8086
SET_INTERFACE_FLAGS = 0x8914
INTERFACE_UP = 1


def connect() -> socket.socket:
    for _ in range(200):
        try:
            return socket.create_connection(("127.0.0.1", PORT))
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise SystemExit("the Tracy client did not listen")


def drain() -> None:
    with connect() as client:
        client.sendall(b"TracyPrf" + struct.pack("<I", PROTOCOL_VERSION))
        if client.recv(1) != b"\x01":
            raise SystemExit("the Tracy client refused the handshake")
        while client.recv(1 << 20):
            pass


def main() -> None:
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        raise SystemExit("run this under `unshare --net`")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))
    if os.fork() == 0:
        drain()
        return
    quiet = {"TRACY_NO_SYS_TRACE": "1", "TRACY_ONLY_IPV4": "1", "TRACY_PORT": str(PORT)}
    os.execve(sys.argv[1], sys.argv[1:], {**os.environ, **quiet})


if __name__ == "__main__":
    main()
