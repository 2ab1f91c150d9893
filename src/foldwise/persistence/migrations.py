"""What an earlier release saved, rewritten as this release would have saved it."""

from foldwise.data.table import Column
from foldwise.io.saved import Saved


def migrated(saved: Saved) -> Saved:
    """A file's content in the current format."""
    if saved["format"] > 1:
        return saved
    saved = saved | {"schema": _schema_from_1(saved["schema"])}
    if saved["kind"] == "model":
        no_record = {"from_study": False, "conformal": None, "outcomes": None, "tuned": None}
        return saved | {"predictor": _predictor_from_1(saved), "track_record": no_record}
    for candidate in (*saved["candidates"], saved["baseline"]):
        candidate["recipe"]["members"] = []
        candidate["head_start"] = 0.0
    return saved | {"ties": None, "dependence": []}


def _schema_from_1(schema: Saved) -> Saved:
    """Format 1 kept nothing of how a column was read, and took two-digit years from 1970."""
    ways = {
        "distinct": [{}, {"first_year": 1970}],
        "features": [int(Column.from_json(fields).kind == "date") for fields in schema["features"]],
        "roles": {schema["time"]: 1} if schema["time"] else {},
    }
    return schema | {"conventions": ways, "codes": {}}


def _predictor_from_1(model: Saved) -> Saved:
    """A model was always one pipeline, with its calibration and cutoff beside it."""
    stages = [
        stage if "name" in stage else stage | {"sealed_state": stage["state"]}
        for stage in model["stages"]
    ]
    pipeline = {"kind": "pipeline", "stages": stages, "stand_ins": {}, "adjustment": {}}
    if not model["calibration"] and model["cutoff"] is None:
        return pipeline
    return {
        "kind": "decided",
        "inner": pipeline,
        "calibration": model["calibration"],
        "cutoff": model["cutoff"],
    }
