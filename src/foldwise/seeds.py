"""Random numbers follow from a seed and a purpose, never from the order of work."""

from enum import IntEnum, unique

import numpy as np

from foldwise.errors import FoldwiseError


@unique
class Stream(IntEnum):
    """The purposes. Changing a number changes every seeded result that depends on it."""

    FITS = 0
    TEST_SPLIT = 1
    FOLDS = 2
    SEARCH = 3
    RACE_ORDER = 4
    DRAWS = 5
    INNER_FOLDS = 6
    SHUFFLES = 7
    LOTS = 8
    INDEPENDENCE = 9
    LEARNING_CURVE = 10


def generator(seed: int, stream: Stream, *within: int) -> np.random.Generator:
    """A purpose's own random numbers. `within` tells several of one purpose apart."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise FoldwiseError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=(stream, *within)))


def split_seed(seed: int, split: int) -> int:
    """The seed of every fit on a split, whatever the candidate."""
    sequence = np.random.SeedSequence(seed, spawn_key=(Stream.FITS, split))
    return int(sequence.generate_state(1)[0] >> 1)
