"""Write a file whole, or not at all."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from foldwise.errors import FoldwiseError

type FilePath = str | os.PathLike[str]


def is_held_open(error: OSError, path: FilePath) -> bool:
    """Windows denies access to a file that another program has open, as Excel has its own."""
    denied = isinstance(error, PermissionError) and sys.platform.startswith("win")
    return denied and os.path.isfile(os.path.expanduser(path))


def check_destination(path: FilePath) -> Path:
    """Where the file would go, if it can. A long run asks this before it starts.

    It is tried, because permissions say nothing of a full disk, a long name or a lock.
    """
    try:
        target = Path(path).expanduser().resolve()
        if target.exists():
            _check_replaceable(path, target)
        if not target.parent.is_dir():
            raise FoldwiseError(
                f'Cannot write "{path}": its folder is missing. Make it, or choose another path.'
            )
        trial = _draft_of(target)
        try:
            trial.write_bytes(b"\n")
        finally:
            with suppress(OSError):
                trial.unlink()
    except OSError as error:
        raise _refusal(path, error) from None
    return target


def _check_replaceable(path: FilePath, target: Path) -> None:
    if not target.is_file():
        raise FoldwiseError(f'Cannot write "{path}": it is not a plain file. Name a file.')
    if not os.access(target, os.W_OK):
        raise FoldwiseError(f'Cannot write "{path}": it is read-only. Choose another path.')
    # Elsewhere an open file can be replaced, and closing it would drop this process's locks on it.
    if sys.platform.startswith("win"):
        target.open("r+b").close()


def _draft_of(target: Path) -> Path:
    """A hidden neighbour, whose name is too long if the target's own is."""
    mark = f".{secrets.token_hex(4)}.part"
    return target.with_name(f".{target.name[: max(len(target.name) - len(mark) - 1, 40)]}{mark}")


def _refusal(path: FilePath, error: OSError) -> FoldwiseError:
    if is_held_open(error, path):
        return FoldwiseError(
            f'Cannot write "{path}": another program, such as Excel, has it open or access is '
            "denied. It is unchanged. Close it there, or choose another path."
        )
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return FoldwiseError(
        f'Cannot write "{path}": {error.strerror or error}. Any earlier file is unchanged. '
        + ("Free some space, or choose another path." if full else "Choose another path.")
    )


def check_destinations(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath]) -> None:
    """No output may be an input, or another output."""
    taken = [Path(path).expanduser().resolve() for path in inputs if str(path) != "-"]
    for path in filter(None, outputs):
        target = check_destination(path)
        if any(_are_one_file(target, other) for other in taken):
            raise FoldwiseError(
                f'Will not write "{path}": it is also an input or another output. Name a new file.'
            )
        taken.append(target)


def _are_one_file(a: Path, b: Path) -> bool:
    return a == b or (a.exists() and b.exists() and a.samefile(b))


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose bytes take the file's place only once they are all on the disk."""
    target = check_destination(path)
    draft = _draft_of(target)
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise _refusal(path, error) from None
    finally:
        draft.unlink(missing_ok=True)
