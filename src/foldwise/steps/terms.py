"""Texts as sparse counts of words and pairs of words, and words as counts of their pieces.

A term is known by a 64-bit key. Saved models hold keys, so neither the pattern of a word nor the
hashing may ever change.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
lazy from scipy.sparse import csr_array

from foldwise.arrays import Array, Sparse
from foldwise.data.wording import LONGEST_TEXT, UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
# Where a script has no spaces, each character is a word, and the pairs find the real ones.
_WORD = rf"{_LETTER}{{1,40}}(?:'[a-z]{{1,2}}(?-u:\b))?|[{UNSPACED}]\p{{M}}*|[\p{{S}}!?%#]"
# The same for ASCII. Compiling Unicode's classes takes longer than predicting a row.
_ASCII_WORD = r"[a-z0-9]{1,40}(?:'[a-z]{1,2}(?-u:\b))?|[$+<=>^`|~!?%#]"
_PIECE_LENGTHS = (3, 4, 5)
_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Terms:
    """The terms of some texts. A term is a word, or a pair of words that stand together."""

    counts: Sparse  # texts by terms
    keys: Array
    pieces: Sparse  # terms by pieces; a word's row has length 1, and a pair's is empty
    piece_keys: Array
    words: pl.Series
    made_of: Array  # each term's first and second word; a word's second is -1

    @property
    def is_word(self) -> Array:
        return self.made_of[:, 1] < 0

    def of_texts(self, rows: Array) -> Terms:
        """Some of the texts, with only the terms and pieces that they hold."""
        counts, terms = _without_empty_columns(self.counts[rows])
        pieces, held = _without_empty_columns(self.pieces[terms])
        return Terms(
            counts=counts,
            keys=self.keys[terms],
            pieces=pieces,
            piece_keys=self.piece_keys[held],
            words=self.words,
            made_of=self.made_of[terms],
        )

    def spelled(self, terms: Array) -> list[str]:
        pairs = self.made_of[terms].tolist()
        return [" ".join(self.words[word] for word in pair if word >= 0) for pair in pairs]


def find_terms(texts: Sequence[str]) -> Terms:
    """Count the terms. Case, and the forms that Unicode calls compatible, make no difference."""
    cut = pl.Series(texts, dtype=pl.String).str.head(LONGEST_TEXT)
    plain = cut.str.normalize("NFKC").str.to_lowercase().str.replace_all("\u2019", "'")
    found = plain.str.extract_all(_ASCII_WORD if all(map(str.isascii, texts)) else _WORD)
    text = np.repeat(np.arange(len(texts), dtype=np.int32), found.list.len().to_numpy())
    tokens = found.filter(found.list.len() > 0).list.explode().drop_nulls()
    words = tokens.unique().sort()
    word = tokens.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int64)

    together = text[1:] == text[:-1]
    pairs, pair = np.unique((word[:-1] * len(words) + word[1:])[together], return_inverse=True)
    first, second = np.divmod(pairs, max(len(words), 1))
    terms = len(words) + len(pairs)

    letters = _Letters.of(words)
    word_keys = letters.word_keys()
    owner, keys = letters.pieces()
    piece_keys, piece = np.unique(keys, return_inverse=True)
    shares = np.bincount(owner)[owner] ** -0.5
    return Terms(
        counts=_sparse(
            np.r_[text, text[1:][together]],
            np.r_[word, len(words) + pair],
            np.ones(len(word) + len(pair)),
            shape=(len(texts), terms),
        ),
        keys=np.r_[word_keys, _mixed(word_keys[first] * _BASE + word_keys[second])],
        pieces=_sparse(owner, piece, shares, shape=(terms, len(piece_keys))),
        piece_keys=piece_keys,
        words=words,
        made_of=np.c_[
            np.r_[np.arange(len(words)), first], np.r_[np.full(len(words), -1), second]
        ].astype(np.int32),
    )


def look_up(keys: Array, known: Array, values: Array, default: float = 0.0) -> Array:
    """The value of each key that is among the `known` ones, which are sorted."""
    found = np.full((len(keys), *values.shape[1:]), default, values.dtype)
    if len(known):
        places = np.searchsorted(known, keys).clip(max=len(known) - 1)
        matches = known[places] == keys
        found[matches] = values[places[matches]]
    return found


@dataclass(frozen=True)
class _Letters:
    """Words end to end as code points, each with a space before it and after it."""

    points: Array
    owners: Array
    starts: Array

    @classmethod
    def of(cls, words: pl.Series) -> _Letters:
        joined = "".join(f" {word} " for word in words.to_list())
        points = np.frombuffer(joined.encode("utf-32-le"), "<u4").astype(np.uint64)
        lengths = words.str.len_chars().to_numpy().astype(np.intp) + 2
        return cls(points, np.repeat(np.arange(len(words)), lengths), np.cumsum(lengths) - lengths)

    def word_keys(self) -> Array:
        places = np.arange(len(self.points)) - self.starts[self.owners]
        powers = np.cumprod(np.full(places.max(initial=0) + 1, _BASE))
        return _mixed(np.add.reduceat(self.points * powers[places], self.starts))

    def pieces(self) -> tuple[Array, Array]:
        """The word and the key of each short run of letters."""
        owners, keys, running = [], [], self.points
        for length in range(2, max(_PIECE_LENGTHS) + 1):
            running = running[:-1] * _BASE + self.points[length - 1 :]
            if length in _PIECE_LENGTHS:
                first = self.owners[: len(running)]
                within = first == self.owners[length - 1 :]
                owners.append(first[within])
                keys.append(running[within])
        return np.concatenate(owners), np.concatenate(keys)


def _mixed(keys: Array) -> Array:
    keys = (keys ^ (keys >> np.uint64(31))) * _BASE
    return keys ^ (keys >> np.uint64(29))


def _sparse(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Sparse:
    """Values at the same place add up."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((values.astype(np.float32), places), shape)


def _without_empty_columns(matrix: Sparse) -> tuple[Sparse, Array]:
    held = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]))
    return matrix[:, held], held
