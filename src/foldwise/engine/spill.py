"""Held-out predictions stay in memory up to a budget. The rest go to a temporary file."""

import mmap
import os
import tempfile

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.limits import usable_memory
from foldwise.metrics.predictions import Predictions

MOST_BYTES = 1 << 30
# Each mapping holds a file open, so they are few and large.
_SLAB_BYTES = 1 << 28


class Spill:
    def __init__(self) -> None:
        self._budget = min(MOST_BYTES, usable_memory() // 16)
        self._slab: Array = np.empty(0, np.uint8)

    @property
    def overflows(self) -> bool:
        return self._budget < 0

    def keep(self, predictions: Predictions) -> Predictions:
        arrays = {id(array): array for array in predictions if array is not None}
        self._budget -= sum(array.nbytes for array in arrays.values())
        return predictions.mapped(self._on_disk) if self.overflows else predictions

    def _on_disk(self, array: Array) -> Array:
        room = -(-array.nbytes // 8) * 8
        if room > len(self._slab):
            self._slab = _new_slab(max(room, _SLAB_BYTES))
        kept = self._slab[: array.nbytes].view(array.dtype).reshape(array.shape)
        kept[...], self._slab = array, self._slab[room:]
        return kept


def _new_slab(size: int) -> Array:
    try:
        with tempfile.TemporaryFile() as file:
            # Writing to a mapping that the disk cannot back would kill the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
            return np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)
    except OSError as error:
        raise FoldwiseError(
            f"The held-out predictions do not fit in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a larger disk, or use fewer candidates or repeats."
        ) from None
