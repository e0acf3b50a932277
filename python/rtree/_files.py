"""Reading a model file from disk, and writing one safely."""

import contextlib
import os
import stat


def read_file(path: str | os.PathLike[str]) -> bytes:
    if isinstance(path, bytes | bytearray | memoryview):
        raise TypeError(
            "Expected the path of a model file, got bytes. For its content, use Predictor.from_bytes."
        )
    with open(os.fspath(path), "rb") as file:
        return file.read()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Writes beside the file and then renames, so that a reader sees all of the old or all of the new."""
    name = os.fsdecode(path)
    mode = os.stat(name).st_mode if os.path.exists(name) else None
    if mode is not None and not stat.S_ISREG(mode):  # a rename would destroy a pipe or a device
        with open(name, "wb") as file:
            file.write(data)
        return
    target = os.path.realpath(name)
    draft = os.path.join(os.path.dirname(target), f".rtree-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None  # not the draft's name
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)
