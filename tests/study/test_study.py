import io

import numpy as np
import pytest
from made import mixed, mixed_frame, words
from matplotlib import pyplot

import foldwise as fw


@pytest.fixture(scope="module")
def study():
    models = [
        fw.models.knn(k=[3, 9, 27], kernel=["uniform", "optimal"]),
        fw.models.tree(max_depth=[2, None]),
        "lda",
    ]
    return fw.tune(models, mixed(2), folds=4, metric=["auc", "accuracy"])


def test_the_tables_have_the_documented_columns(study):
    names = ["candidate", "model", "k", "kernel", "max_depth"]
    assert study.table().columns == [
        *names,
        *(m + s for m in ("auc", "accuracy") for s in ("", "_sd", "_se")),
        "status",
        "seconds",
    ]
    assert study.table()["max_depth"].to_list()[5:] == [None, "2", "None", None]
    assert study.scores().columns == [*names, "split", "auc", "accuracy"]
    assert study.predictions().columns == ["row", "split", "truth", "predicted", "p_no", "p_yes"]
    by_split = [
        fw.metrics.auc(part["truth"], part["p_yes"])
        for part in study.predictions(1).partition_by("split")
    ]
    assert study.scores().filter(candidate=1)["auc"].to_list() == pytest.approx(by_split)


def test_the_baseline_is_printed_but_is_not_a_candidate(study):
    assert "(baseline) 0.5000" in words(study)
    assert "baseline" not in study.table()["model"]


def test_any_candidate_can_be_refitted(study):
    plain = fw.fit(fw.models.knn(k=3, kernel="optimal"), study.data)
    assert study.fit(1).predict(study.data).equals(plain.predict(study.data))
    assert study.fit("tree").model == "tree"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fw.tune("forrest", mixed(2)), 'Did you mean "forest"'),
        (lambda: fw.tune("linear", mixed(2)), "linear is for regression"),
        (lambda: fw.tune("knn", mixed(2), metric="rmse"), "rmse is for regression"),
        (lambda: fw.tune("knn", mixed(2), metric="roc"), 'no metric "roc"'),
        (lambda: fw.tune("knn", mixed(2), metric=lambda a, b: 0), "must declare its direction"),
        (lambda: fw.tune("knn", mixed(2), workers=0), "workers must be"),
        (lambda: fw.tune("knn", mixed_frame(2)), "Make it a fw.Dataset"),
        (lambda: fw.tune("knn", mixed(2).split()[1]), "Cannot tune on a test set"),
        (lambda: fw.tune("knn", mixed(2).split()[1].rows(range(20))), "Cannot tune on a test set"),
        (lambda: fw.fit(fw.models.knn(k=[1, 2]), mixed(2)), "fit takes one setting"),
        (lambda: fw.models.knn(neighbours=3), 'no knn parameter "neighbours"'),
        (lambda: fw.models.knn(k=[0, 1]), "at least 1, not 0"),
        (lambda: fw.models.knn(k=(1, 2)), "A list is a grid"),
        (lambda: fw.span(0, 1, log=True), "above 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        call()


def test_the_test_set_counts_its_uses():
    train, test = mixed(2).split()
    first, second = fw.fit("lda", train), fw.fit("tree", train)
    assert (first.evaluate(test).notes, first.evaluate(test).kind) == ([], "test")
    again = second.evaluate(mixed(2).split()[1])
    assert (again.uses, 'already scored 1 other model ("lda")' in words(again)) == (2, True)


def test_rows_that_were_trained_on_give_a_training_score():
    data, frame = mixed(2), mixed_frame(2)
    train, test = data.split()
    model = fw.fit("lda", train)
    for rows, share in (
        (train, "all these rows"),
        (data, "128 of these 160 rows"),
        (frame, "128 of these 160 rows"),
    ):
        assert words(model.evaluate(rows)).startswith("Training score")
        assert share in words(model.evaluate(rows))
    assert model.evaluate(frame[test.positions]).kind == "test"


def test_chance_matches_in_a_coarse_table_are_not_training_rows():
    rng = np.random.default_rng(0)
    first, second = (
        fw.Dataset(rng.integers(3, size=(300, 2)), rng.integers(2, size=300)) for _ in range(2)
    )
    assert fw.fit("tree", first).evaluate(second).kind == "test"


def drawn(result):
    figure = np.ravel(result)[0].figure
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return [text.get_text() for text in figure.findobj(pyplot.Text)]


@pytest.mark.parametrize("kind", ["tuning", "map", "ranked", "race"])
def test_study_plots(study, kind):
    ax = pyplot.subplots()[1]
    assert study.plot(kind, model="knn", ax=ax) is ax
    assert any("auc" in text for text in drawn(ax))


def test_the_tuning_curve_has_each_candidate_with_its_error_bar():
    study = fw.tune(fw.models.knn(k=[1, 5, 9]), mixed(0))
    line, _, (bars,) = study.plot().containers[0]
    np.testing.assert_allclose(line.get_xydata(), study.table().select("k", "rmse"))
    np.testing.assert_allclose(
        [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()], study.table()["rmse_se"]
    )


@pytest.mark.parametrize("kind", ["dot", "box", "density", "scatter", "paired", "differences"])
def test_comparison_plots(study, kind):
    assert any("knn" in text for text in drawn(study.compare().plot(kind)))


def test_users_text_stays_text():
    name = "<b>$\\oops{$\x1b[2J"
    frame = mixed_frame(2).rename({"y": name})
    study = fw.tune(
        {name: fw.models.knn(k=[3, 5]), "_lda": "lda"}, fw.Dataset(frame, name), folds=2
    )
    assert "\x1b" not in str(study) + str(study.compare()) + str(study.data) + str(study.fit())
    assert "<b>" not in study._repr_html_()
    assert "_lda" in drawn(study.plot("ranked"))
    assert len(study.plot().figure.axes) == 1
