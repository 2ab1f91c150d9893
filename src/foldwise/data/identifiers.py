"""Tell the columns that only name or number the rows from those that measure something.

Values alone cannot: prices may all differ, and years count up by one. So the name is evidence too.
"""

import re
from enum import IntEnum

import numpy as np
import polars as pl

from foldwise.data.columns import is_text

ROW_NUMBERS = "it numbers the rows"
ALL_DIFFERENT = "different in every row, so it is an identifier"
NAMED_AS_ONE = "by its name and values it is an identifier"

# A word that says identifier wherever it stands in a name.
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "identifier"})
# A name of one word that is an identifier's. In "lipid" or "paid", the ending is no evidence.
_RUN_TOGETHER = re.compile(
    r"id(no|nr|num|number|code|case)|(p|s|pat|row|obs|user|case|item|order|object|record|sample|subj|subject"
    r"|person|patient|student|customer|cust|client|member|account|passenger|employee|emp|hh"
    r"|household|product|loan|transaction|session)(id|no|nr|num|number|key)|seqn"
)
# The last word of what may be an identifier's name, though "cell number" may also be a count.
_LAST_WORDS = frozenset({"no", "nr", "num", "number", "#", "key", "code", "serial", "ref", "idx"})
# What a row may stand for. Only a whole name counts, since "cost per case" is an amount.
_SUBJECTS = frozenset(
    {"row", "record", "case", "obs", "observation", "subject", "patient", "respondent", "pk"}
    | {"participant", "customer", "account", "ticket", "invoice", "phone", "ssn", "sku", "index"}
)
# What pandas, polars, R, Spark and readr call a saved index.
_SAVED_INDEX = re.compile(
    r"|Unnamed: \d+(\.\d+)*|level_0|__index_level_\d+__|\.\.\.1|_c0|index"
    r"|(?i:row[._ ]?(names?|index))"
)
# Names under which a count from 0 or 1 is no quantity. R calls an unnamed first column X.
_COUNTERS = frozenset(
    {"i", "order", "seq", "sequence", "line", "entry", "item", "sample", "instant", "rec", "sn"}
    | {"sno", "srno", "slno", "counter", "person", "individual", "unit", "student"}
)
_FEWEST_ROWS = 5
_NEARLY_ALL = 0.95
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#")


class Evidence(IntEnum):
    """The stronger the name, the less the values have to show."""

    NONE = 0
    WEAK = 1  # The values must count the rows.
    FAIR = 2  # They must differ, and look issued.
    STRONG = 3  # They may repeat.


def why_identifier(series: pl.Series, only_predictor: bool = False) -> str | None:
    """The reason to take a typed column for an identifier, if there is one."""
    present = len(series) - series.null_count()
    if present <= len(series) / 2:
        return None
    if is_text(series):
        if all(_all_differ(part.drop_nulls()) for part in (series.head(200), series)):
            return ALL_DIFFERENT
        named = name_evidence(series.name) is Evidence.STRONG
        return NAMED_AS_ONE if named and series.n_unique() >= _NEARLY_ALL * present else None
    if series.dtype.is_numeric() and present >= _FEWEST_ROWS:
        return _why_numbers_identify(series, only_predictor)
    return None


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case, however it joins them."""
    return [word.lower() for word in _WORD.findall(name)]


def name_evidence(name: str) -> Evidence:
    """How strongly a column's name says that it is an identifier."""
    words = words_of(name)
    says_id = any(word in _ID_WORDS or _RUN_TOGETHER.fullmatch(word) for word in words)
    if says_id or _SAVED_INDEX.fullmatch(name):
        return Evidence.STRONG
    if " ".join(words) in _SUBJECTS or not _LAST_WORDS.isdisjoint(words[-1:]):
        return Evidence.FAIR
    return Evidence.WEAK if name == "X" or " ".join(words) in _COUNTERS else Evidence.NONE


def _why_numbers_identify(series: pl.Series, only_predictor: bool) -> str | None:
    evidence = name_evidence(series.name)
    if not evidence or (evidence is Evidence.WEAK and only_predictor):
        return None
    values = series.drop_nulls().cast(pl.Float64).to_numpy()
    if not np.array_equal(values, np.floor(values)):
        return None
    rows, distinct = len(values), series.drop_nulls().n_unique()
    least, greatest = values.min(), values.max()
    if distinct == rows and least in (0, 1) and greatest - least == rows - 1:
        return ROW_NUMBERS
    if evidence is Evidence.STRONG:
        # A house that is sold twice, or a table that is entered twice, repeats its identifiers.
        return NAMED_AS_ONE if distinct >= max(rows / 2, _FEWEST_ROWS) else None
    # Numbers that are issued lie close together or are of one length. Counts are seldom either.
    issued = least >= 0 and (greatest - least < 10 * rows or 1e4 <= greatest < 10 * least)
    named = evidence is Evidence.FAIR
    return NAMED_AS_ONE if named and issued and distinct >= _NEARLY_ALL * rows else None


def _all_differ(series: pl.Series) -> bool:
    return series.n_unique() == len(series)
