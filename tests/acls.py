"""POSIX access control lists, as the bytes of their extended attributes."""
import errno
import os
import struct
from pathlib import Path

import pytest

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


def acl_for(user: int, rights: int, mode: int) -> bytes:
    """Gives one user `rights`, and the file's group none."""
    entries = (1, mode >> 6, -1), (2, rights, user), (4, 0, -1), (16, mode >> 3 & 7, -1), (32, mode & 7, -1)
    return struct.pack("I", 2) + b"".join(struct.pack("HHi", *entry) for entry in entries)


def set_acl(path: Path, name: str, acl: bytes) -> None:
    try:
        os.setxattr(path, name, acl)
    except OSError as error:
        if error.errno == errno.EOPNOTSUPP:
            pytest.skip("this filesystem has no access control lists")
        raise
