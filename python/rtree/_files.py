"""Reading a model file from disk, and writing any file safely."""

import contextlib
import errno
import os
import stat
import sys


def read_file(path: str | os.PathLike[str]) -> bytes:
    if isinstance(path, bytes | bytearray | memoryview):
        raise TypeError(
            "Expected the path of a model file, got bytes. For its content, use Predictor.from_bytes."
        )
    with open(os.fspath(path), "rb") as file:
        return file.read()


def write_atomically(path: str | os.PathLike[str], data: bytes, *, or_in_place: bool = False) -> None:
    """Writes beside the file and then renames, so that a reader sees all of the old or all of the new.

    With `or_in_place`, a file in a folder that takes no new files is overwritten instead.
    """
    name = os.fsdecode(path)
    old = os.stat(name) if os.path.exists(name) else None
    # A rename would replace a read-only file. The mode is checked too, since `access` always allows root.
    if old is not None and not (old.st_mode & 0o222 and os.access(name, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", name)
    target = os.path.realpath(name)
    folder = os.path.dirname(target)
    is_special = old is not None and not stat.S_ISREG(old.st_mode)  # a rename would destroy a pipe or device
    if is_special or (or_in_place and not os.access(folder, os.W_OK)):
        with open(name, "wb") as file:
            file.write(data)
        return
    draft = os.path.join(folder, f".rtree-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if old is not None:
                _inherit(file.fileno(), old)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None  # name the user's file, not the draft
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Copy the old file's group, owner and mode. Windows has only a read-only flag, already checked."""
    if sys.platform != "win32":
        # Two calls, since only root may change the owner, but any member may set the group.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.fchown(descriptor, owner, group)
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))  # last, since a change of owner clears some bits
