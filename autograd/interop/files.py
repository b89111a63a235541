"""Writing a file whole, or not at all."""

import os
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


def write_whole(path: FilePath, content: bytes) -> None:
    """Write beside the target and then rename, so that no reader ever sees half a file."""
    target = writable_path(path)
    temporary = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(target):  # a private file stays private
                os.chmod(temporary, os.stat(target).st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        if os.path.exists(temporary):
            os.remove(temporary)


def writable_path(path: FilePath) -> str:
    """The file that `path` stands for, past `~` and links, or an error if it cannot be written."""
    target = os.path.realpath(os.path.expanduser(path))
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot write {path}: there is no folder {folder}; make it first")
    if os.path.exists(target) and not os.path.isfile(target):
        raise IsADirectoryError(f"cannot write {path}: it is a folder or a device; name a file")
    if not os.access(folder, os.W_OK) or (
        os.path.exists(target) and not os.access(target, os.W_OK)
    ):
        raise PermissionError(f"cannot write {path}: the file or its folder is read-only")
    return target
