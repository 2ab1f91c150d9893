"""Write a file whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from foldwise.errors import FoldwiseError

FilePath: TypeAlias = str | os.PathLike[str]


def check_destination(path: FilePath) -> Path:
    """Where the file would go, if it can. A long run asks this before it starts."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise FoldwiseError(f'Cannot write "{path}": it is not a plain file. Name a file.')
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise FoldwiseError(
            f'Cannot write "{path}": its folder is missing or read-only. Choose another path.'
        )
    return target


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
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise FoldwiseError(
            f'Cannot write "{path}": {error.strerror or error}. Any earlier file is unchanged. '
            "Free some space, or choose another path."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
