"""The seccomp filter of the sandbox.

Limits on memory and CPU time are for each process, and Linux does not hold root to a limit on processes. So
code may start threads but no process. Nor may it open a socket, reach the kernel's keys, or take memory
that is not counted as its own.
"""

import errno
import struct

_REFUSED = {
    "fork": (57, None),
    "vfork": (58, None),
    "unshare": (272, 97),
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "memfd_create": (319, 279),
}
"""Each call's number on the two `MACHINES`."""
MACHINES = ("x86_64", "aarch64")
_ARCHITECTURE, _CLONE = (0xC000003E, 0xC00000B7), (56, 220)
_CLONE3, _CLONE_THREAD, _X32 = 435, 0x10000, 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _FIRST_ARGUMENT_AT = 0, 4, 16
_ALLOW, _ERROR = 0x7FFF0000, 0x00050000


def program(machine: str) -> bytes:
    """The filter as classic BPF. A step is (operation, steps to skip if true, and if false, value)."""
    at = MACHINES.index(machine)
    refuse = (_RETURN, 0, 0, _ERROR | errno.EPERM)
    steps = [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, _ARCHITECTURE[at]), refuse]
    steps += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _X32), refuse]
    for numbers in _REFUSED.values():
        if (number := numbers[at]) is not None:
            steps += [(_IF_EQUAL, 0, 1, number), refuse]
    # A filter cannot read the flags of clone3. Told that there is no such call, libc uses clone.
    steps += [(_IF_EQUAL, 0, 1, _CLONE3), (_RETURN, 0, 0, _ERROR | errno.ENOSYS)]
    steps += [(_IF_EQUAL, 0, 3, _CLONE[at]), (_LOAD, 0, 0, _FIRST_ARGUMENT_AT)]
    steps += [(_IF_ANY_BIT, 1, 0, _CLONE_THREAD), refuse, (_RETURN, 0, 0, _ALLOW)]
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
