"""Text and labels: their terms, the ridge on those, and what a model makes of them."""

import zipfile
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from made import PRAISE, comments, numbers, raw_frame, refusal

import foldwise as fw
from foldwise.components import Run
from foldwise.steps import level_effects
from foldwise.steps.level_effects import Totals, ridge_path
from foldwise.steps.terms import find_terms

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen in training:foldwise.FoldwiseWarning")


def spelled(text):
    terms = find_terms([text])
    return set(terms.spelled(np.arange(len(terms.keys))))


def test_words_and_pairs_in_any_script():
    assert spelled("Not GOOD!") == {"not", "good", "!", "not good", "good !"}
    assert spelled("cafe\u0301") == spelled("CAFÉ") == {"café"}
    assert spelled("हिन्दी भाषा") == {"हिन्दी", "भाषा", "हिन्दी भाषा"}
    assert spelled("很好吃") == {"很", "好", "吃", "很 好", "好 吃"}
    assert spelled("ดีมาก") >= {"ดี", "ดี ม"}
    assert spelled("didn\u2019t") == {"didn't"} and "eau" in spelled("l'eau")
    assert spelled("") == spelled(" ... ") == set()


def test_keys_never_change_since_saved_models_hold_them():
    terms = find_terms(["añ b"])
    assert terms.keys.tolist() == [12326628151343045914, 12234078983036344980, 18044434522671406062]
    assert terms.piece_keys.tolist() == [
        8773642491624601418,
        10020141732127624958,
        10689942731199337630,
        15819671746010954758,
    ]


def test_counts_and_pieces_equal_plain_ones():
    texts = ["a rose is a rose", "", "prose is", "a"]
    terms = find_terms(texts)
    names = terms.spelled(np.arange(len(terms.keys)))
    for text, counts in zip(texts, terms.counts.toarray(), strict=True):
        own = text.split()
        own += list(map(" ".join, pairwise(own)))
        assert counts.tolist() == [own.count(name) for name in names]

    def pieces(word):
        return {f" {word} "[i : i + n] for n in (3, 4, 5) for i in range(len(word) + 3 - n)}

    rose, prose = pieces("rose"), pieces("prose")
    alike = (terms.pieces @ terms.pieces.T)[names.index("rose"), names.index("prose")]
    assert alike == pytest.approx(len(rose & prose) / np.sqrt(len(rose) * len(prose)))


def test_the_ridge_on_levels_equals_a_plain_one_on_rows(monkeypatch):
    monkeypatch.setattr(level_effects, "_TOLERANCE", 1e-5)
    monkeypatch.setattr(level_effects, "_MOST_ROUNDS", 200)
    rng = np.random.default_rng(0)
    terms = find_terms(comments(rng.normal(size=30), rng, length=3))
    level, y, weights = np.arange(90) % 30, rng.normal(size=90), rng.uniform(0.5, 2, 90)
    fit, held_out = np.split(rng.permutation(90), [50])
    totals = Totals.of(level, y, weights, [(fit, held_out)])
    design = np.hstack([terms.counts.toarray(), (terms.counts @ terms.pieces).toarray()])
    path = ridge_path(totals, terms.counts, terms.pieces, Run())
    for penalty, fits in zip(level_effects._PENALTIES, path, strict=True):
        for k, rows in enumerate([fit, np.arange(90)]):
            x, w = design[level[rows]].astype(float), weights[rows]
            centred = y[rows] - np.average(y[rows], weights=w)
            duals = np.linalg.solve(x @ x.T + np.diag(penalty / w), centred)
            np.testing.assert_allclose(fits.effects[:, k], design @ x.T @ duals, atol=2e-3)


def reviews(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    tones = rng.normal(size=rows)
    return pl.DataFrame({"review": comments(tones, rng), "liked": tones > 0})


@pytest.fixture(scope="module")
def model():
    return fw.fit("lda", fw.Dataset(reviews(), "liked"), steps=["text"])


def test_new_texts_are_read_by_their_words_and_by_their_spelling(model):
    assert model.evaluate(reviews(seed=1))["auc"].value > 0.99
    new = {"review": ["so very excelent", None, "so very disgustin"]}
    good, blank, bad = model.predict(new)["p_True"]
    assert good > 0.9 and bad < 0.1 and good >= blank >= bad


def test_a_few_rows_of_a_table_are_read_as_they_are_among_all(model):
    x = model.encode(reviews(seed=1))
    few = model.pipeline.prepared(x.take(np.arange(9))).values
    np.testing.assert_allclose(few, model.pipeline.prepared(x).values[:9], atol=1e-6)


def test_the_words_that_mattered_are_shown(model):
    strongest = model.table("words").filter(pl.col("effect") > 0).head(3)
    assert set(strongest["words"]) == set(PRAISE) and set(strongest["feature"]) == {"review"}


def test_a_saved_model_or_study_holds_no_text_and_works_as_before(model, tmp_path):
    data = fw.Dataset(reviews(), "liked")
    study = fw.tune("lda", data, steps=["text"], folds=3)
    for name, result in {"model": model, "study": study}.items():
        result.save(tmp_path / name)
        with zipfile.ZipFile(tmp_path / name) as saved:
            assert reviews()["review"][0].encode() not in saved.read("manifest.json")
    new = reviews(seed=2)
    assert fw.load(tmp_path / "model").predict(new).equals(model.predict(new))
    refitted = fw.load(tmp_path / "study").fit(data=data)
    assert refitted.predict(new).equals(study.fit().predict(new))


def test_training_texts_are_known_again_by_their_content(model):
    assert model.evaluate(reviews().reverse().head(100)).kind == "training"
    assert model.evaluate(reviews(seed=3)).kind != "training"


def test_sentences_are_text_and_names_of_rows_are_not():
    frame = reviews().with_columns(
        key=pl.format("a{}-x", pl.int_range(200)),
        chinese=pl.format("这个东西非常好吃{}", pl.int_range(200)),
        answer=pl.lit("I do not agree at all"),
    )

    def texts(**roles):
        columns = fw.Dataset(frame, "liked", **roles).with_raw_columns().schema.features
        return [column.name for column in columns if column.spelling == "text"]

    assert texts() == ["review", "chinese"]
    assert texts(text="key", categorical="review") == ["key", "chinese"]
    assert fw.fit("tree", fw.Dataset(frame, "liked")).features == ["answer"]
    with refusal("Give it one role"):
        texts(text="key", drop="key")


def test_a_long_text_is_cut_and_said_to_be(model):
    long = "terrible " + "x " * 5000 + "excellent " * 1000
    with pytest.warns(fw.FoldwiseWarning, match="first 10,000 characters"):
        cut = model.predict({"review": [long]})
    assert cut.equals(model.predict({"review": [long[:10_000]]}))
    frame = pl.concat([reviews(), pl.DataFrame({"review": [long], "liked": [True]})])
    study = fw.tune("lda", fw.Dataset(frame, "liked"), steps=["text"], folds=2)
    assert any("first 10,000 characters" in note for note in study.notes)


def coded_rows(rows, seed):
    rng = np.random.default_rng(seed)
    code, x = rng.integers(300, size=rows), rng.normal(size=rows)
    effects = np.random.default_rng(99).normal(size=300)
    y = effects[code] + 5 * x + rng.normal(size=rows) / 2
    return pl.DataFrame({"code": [f"P{k * 7919:X}" for k in code], "x": x, "y": y})


def test_many_levels_lose_little_to_the_best_possible_fit():
    """With five rows a code, that has an RMSE of 0.57. With no codes it is 1.12."""
    model = fw.fit("linear", fw.Dataset(coded_rows(1500, 0), "y"), steps=["text"])
    assert model.evaluate(coded_rows(1500, 1))["rmse"].value < 0.72


def test_a_new_label_is_judged_by_its_spelling():
    rng = np.random.default_rng(0)
    senior = rng.random(400) < 0.5
    titles = np.char.add(
        np.where(senior, "manager ", "trainee "), rng.integers(60, size=400).astype(str)
    )
    frame = pl.DataFrame({"title": titles, "pay": 10 * senior + rng.normal(size=400)})
    model = fw.fit("linear", fw.Dataset(frame, "pay"), steps=["text"])
    high, low = model.predict({"title": ["Sales Managr", "TRAINEE"]})["predicted"]
    assert high > low + 3


def encoded(frame, **roles):
    sample = fw.Dataset(frame, "y", **roles).with_raw_columns().sample
    x = fw.steps.text.fit(sample, fw.steps.text.choose().settings, Run())[1].x
    return dict(zip(x.names, x.values.T, strict=True))


def test_a_level_says_nothing_of_its_own_group():
    frame = coded_rows(1500, 0).with_columns(shop=pl.col("code"))
    assert encoded(frame.drop("shop"))["code (mean)"].std() > 0.5
    assert not encoded(frame, groups="shop")["code (mean)"].any()


def test_a_level_is_known_only_from_earlier_times():
    frame = coded_rows(1500, 0).with_columns(t=pl.int_range(1500))
    first = frame["code"].is_first_distinct().to_numpy()
    means = encoded(frame, time="t")["code (mean)"]
    assert means.std() > 0.3 and not means[first].any()


def test_weights_reach_the_step_and_their_unit_does_not_matter():
    frame, weights = raw_frame(0), np.random.default_rng(0).integers(1, 9, 160)
    plain, weighted, rescaled = (
        np.column_stack(list(encoded(frame, weights=w).values()))
        for w in (None, weights, weights / 1024)
    )
    np.testing.assert_allclose(weighted, rescaled, atol=1e-9)
    assert np.nanmax(np.abs(weighted - plain)) > 1e-2


def test_with_random_labels_text_codes_and_dates_are_at_chance():
    scores = []
    for seed in range(12):
        labels = np.random.default_rng(seed).permutation(200) % 2 == 0
        frame = raw_frame(2, 200, seed).select("when", "comment", "code", y=labels)
        study = fw.tune("lda", fw.Dataset(frame, "y"), steps=["text", "calendar"], folds=4)
        scores.append(study.estimate().value)
    assert abs(np.mean(scores) - 0.5) < 2.5 * np.std(scores) / np.sqrt(len(scores))


def test_selection_keeps_a_text_and_a_date_for_their_parts():
    frame = raw_frame(0, 400).select("when", "comment", "code", "member", "2nd score", "y")
    frame = frame.with_columns(y=pl.col("y") + 4 * (pl.col("when").dt.hour() > 11).fill_null(False))
    steps = ["text", fw.steps.calendar(cycles=True)]
    chosen = fw.rfe("linear", fw.Dataset(frame, "y"), sizes=[2], steps=steps, folds=3, workers=1)
    assert {"when", "comment"} <= set(chosen.features)
    assert set(chosen.study.table()["status"]) == {"ok"}


def test_results_speak_of_the_users_columns():
    frame = raw_frame(0, 400).select("when", "comment", "code", "y")
    frame = frame.with_columns(y=pl.col("y") + 4 * (pl.col("when").dt.hour() > 11).fill_null(False))
    data, steps = fw.Dataset(frame, "y"), ["text", "calendar"]
    study = fw.tune(fw.models.forest(trees=20), data, steps=steps, folds=3)
    for method in ("permutation", "model", "sensitivity"):
        assert set(fw.importance(study, method=method).features) == {"when", "comment", "code"}
    parts = fw.importance(study, parts=True)
    assert parts["when (hour)"] > 0.3 > 0.1 > parts["when (weekday)"]
    inputs = fw.importance(study, method="model", parts=True)
    assert set(inputs.features[:2]) == {"when (hour)", "comment (words)"}
    responses = fw.importance(study.fit(), frame, "sensitivity").responses("comment")
    assert (
        set(responses["value"]) <= set(frame["comment"]) and np.isfinite(numbers(responses)).all()
    )


def test_ascii_texts_have_the_terms_that_they_have_among_others():
    rng = np.random.default_rng(0)
    letters = [*map(chr, range(128)), *"aeiost'" * 20, "x" * 39]
    texts = ["".join(letters[i] for i in rng.integers(len(letters), size=30)) for _ in range(300)]
    alone, among = find_terms(texts), find_terms([*texts, "é"]).of_texts(np.arange(300))
    assert alone.keys.tolist() == among.keys.tolist()
    assert (alone.counts != among.counts).nnz == 0
