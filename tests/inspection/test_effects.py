"""Effects against planted curves, and against coefficients."""

import numpy as np
import polars as pl
import pytest
from made import mixed, mixed_frame

import foldwise as fw


def planted(rows=3000):
    rng = np.random.default_rng(0)
    a = rng.normal(size=rows)
    b = 0.9 * a + np.sqrt(1 - 0.9**2) * rng.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "y": np.sin(1.5 * a) + b + 0.1 * rng.normal(size=rows)})


def distance(table, curve):
    """The greatest gap from a true curve, away from the two ends, once both are centred."""
    gaps = (table["effect"] - curve(table["value"].to_numpy())).to_numpy()[1:-1]
    return abs(gaps - gaps.mean()).max()


@pytest.mark.parametrize("spec", [fw.models.gam(smoothness=1e-5), "kernel_ridge"])
def test_a_planted_curve_beside_a_correlated_column(spec):
    data = fw.Dataset(planted(1500), "y")
    found = fw.effects(fw.fit(spec, data), data)
    assert distance(found.table("a"), lambda a: np.sin(1.5 * a)) < 0.1
    assert distance(found.table("b"), lambda b: b) < 0.1
    assert " rises by 3." in found.sentences["b"] and "then" not in found.sentences["b"]


def test_what_a_model_does_far_from_the_rows_plays_no_part():
    from foldwise.data.table import Column, Table
    from foldwise.explanation.local_effects import local_effects

    def respond(rows):
        a, b = rows.T
        return (a**2 + 50 * (abs(a - b) > 2.5))[:, None]

    rows = planted().filter(pl.col("a").abs() < 2).select("a", "b").to_numpy()
    x = Table(rows, [Column("a"), Column("b")])
    curve = local_effects(respond, x, np.ones(len(x)), 0, steps=20, moved=2000)
    assert np.ptp(curve.effects[:, 0] - curve.values**2) < 1e-9


def test_levels_and_blanks_have_the_effects_of_their_coefficients():
    model = fw.fit("linear", mixed(0))
    found, slopes = fw.effects(model, mixed_frame(0).drop("y")), dict(model.table()[:, :2].rows())
    effects = dict(found.table("shade").select("value", "effect").rows())
    assert effects["green"] - effects["red"] == pytest.approx(
        slopes["shade=green"] - slopes["shade=red"]
    )
    assert effects[None] - effects["red"] == pytest.approx(
        slopes["shade=(blank)"] - slopes["shade=red"]
    )
    means = found.table().group_by("feature").agg((pl.col("effect") * pl.col("share")).sum())
    assert means["effect"].to_numpy() == pytest.approx(0, abs=1e-9)
    assert 'highest for "green" and lowest for "None"' in found.sentences["shade"]
    assert next(iter(found.sentences)) == "income [€], net"


def test_a_turn_is_put_in_words():
    frame = planted().with_columns(y=pl.col("a") ** 2)
    model = fw.fit(fw.models.tree(cp=0.0001), fw.Dataset(frame, "y"))
    sentence = fw.effects(model, frame).sentences["a"]
    assert sentence.startswith('"a": it falls by 2.') and ", then rises by 2." in sentence


def test_weights_are_copies_and_groups_have_no_curve():
    frame = mixed_frame(0, blanks=False).with_columns(
        w=np.arange(160) % 3, site=np.arange(160) // 8
    )
    model = fw.fit("knn", fw.Dataset(frame, "y", weights="w", groups="site"))
    copies = frame[np.repeat(np.arange(160), frame["w"])].drop("w")
    weighted, plain = (fw.effects(model, rows) for rows in (frame, copies))
    assert set(weighted.sentences) == set(model.features)
    for name in ("income [€], net", "count", "member"):
        assert weighted.table(name)["effect"].to_numpy() == pytest.approx(
            plain.table(name)["effect"].to_numpy()
        )


def test_logistic_shows_odds_ratios_whose_intervals_allow_for_groups():
    frame = mixed_frame(2, blanks=False).select("count", "member", "y")
    copies = frame.with_row_index("person")[np.repeat(np.arange(160), 4)]
    study = fw.tune("logistic", fw.Dataset(frame, "y"), folds=3, workers=1)
    found = fw.effects(study)
    odds = found.odds_ratios()
    assert odds["odds_ratio"].log().to_numpy() == pytest.approx(
        study.fit().table()["coefficient"][1:]
    )
    assert "Odds ratios" in repr(found)
    grouped = fw.fit("logistic", fw.Dataset(copies, "y", groups="person"))
    high = fw.effects(grouped, copies).odds_ratios()["high"].to_numpy()
    assert high == pytest.approx(odds["high"].to_numpy(), rel=0.03)
    with pytest.raises(fw.FoldwiseError, match="no odds ratios"):
        fw.effects(fw.fit("tree", mixed(2)), mixed(2)).odds_ratios()


def test_each_class_has_a_curve():
    found = fw.effects(fw.fit("lda", mixed(4)), mixed(4), columns=["count", "shade", "2nd score"])
    totals = found.table().group_by("feature", "value").agg(pl.col("effect").sum(), pl.len())
    assert (totals["len"] == 4).all() and totals["effect"].abs().max() < 1e-9
    assert len(found.plot()) == 3 and "the probability of" in found.sentences["count"]


def test_columns_that_are_all_blank_make_no_difference():
    rows = mixed_frame(0).with_columns(count=None, shade=None)
    found = fw.effects(fw.fit("linear", mixed(0)), rows)
    assert found.sentences["count"] == '"count" makes no difference in these rows.'
    assert len(found.plot()) == 5


def test_refusals():
    model = fw.fit("linear", mixed(0))
    with pytest.raises(fw.FoldwiseError, match="Effects need rows"):
        fw.effects(model)
    with pytest.raises(fw.FoldwiseError, match='no column "cuont"'):
        fw.effects(model, mixed(0), columns=["cuont"])
    with pytest.raises(fw.FoldwiseError, match="Give a study or a fitted model"):
        fw.effects(mixed(0))


def test_followers_give_the_joint_effect_of_near_copies():
    rng = np.random.default_rng(0)
    minutes = rng.uniform(0, 10, 2000)
    charge = 2 * minutes + rng.normal(0, 0.2, 2000)
    data = fw.Dataset({"minutes": minutes, "charge": charge, "y": 2 * charge - minutes}, "y")
    model = fw.fit("linear", data)

    def slope(**options):
        curve = fw.effects(model, data, columns=["minutes"], **options).table("minutes")
        return np.polyfit(curve["value"], curve["effect"], 1)[0]

    assert slope() == pytest.approx(-1)
    assert slope(followers={"minutes": ["charge"]}, rows=100) == pytest.approx(3, abs=0.1)
