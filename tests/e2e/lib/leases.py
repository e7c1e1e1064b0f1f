"""Reads a process's side of the switch, by the layouts of include/spanbpf/leases.h."""

import collections
import struct

PROBES = ("count", "enter", "leave", "slow")
LEASES, FIRST_LEASE, LEASE_BYTES, INVITATION_BYTES = 32, 128, 10328, 24
SERIAL_STEP = 1 << 24
SEMAPHORES_FIELD, INVITATIONS_FIELD = 32, 40

Lease = collections.namedtuple("Lease", "serial probes")


def read(pid, address, layout):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        return struct.unpack(layout, memory.read(struct.calcsize(layout)))


def table_of(pid):
    with open(f"/proc/{pid}/maps", encoding="utf-8") as maps:
        lines = (line for line in maps if "spanbpf-leases" in line and " r--p " in line)
        return int(next(lines).split("-")[0], 16)


def switch_word(pid):
    """The word that idle threads test."""
    return read(pid, *read(pid, table_of(pid) + SEMAPHORES_FIELD, "<Q"), "<Q")[0]


def leases_of(pid):
    """Those that the process is invited to, and that their loaders have not given up."""
    table, leases = table_of(pid), []
    (invitations,) = read(pid, table + INVITATIONS_FIELD, "<Q")
    for index in range(LEASES):
        (invited,) = read(pid, invitations + index * INVITATION_BYTES, "<16xQ")
        serial, mask = read(pid, table + FIRST_LEASE + index * LEASE_BYTES, "<Q20xI")
        if invited and invited == serial:
            leases.append(
                Lease(
                    serial // SERIAL_STEP,
                    {name for bit, name in enumerate(PROBES) if mask >> bit & 1},
                )
            )
    return leases
