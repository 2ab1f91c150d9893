"""`GridSearchCV` and `RandomizedSearchCV`. All but the loop over fits is scikit-learn's own."""

import time
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import _fit_context, is_classifier
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import _warn_or_raise_about_fit_failures
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import _check_method_params, check_is_fitted, indexable

from foldwise.arrays import Array, Settings
from foldwise.data.frames import ColumnLike
from foldwise.errors import FoldwiseError
from foldwise.sklearn.record import Record, as_study
from foldwise.sklearn.running import Request
from foldwise.sklearn.scoring import on_predictions
from foldwise.steps.wrapper import configured
from foldwise.study.study import Study


class _OnTheEngine(BaseSearchCV):  # type: ignore[misc]
    _search_name: str
    cv: object
    scorer_: Any  # one scorer, or a dict of several

    def _candidates(self) -> Iterable[Settings]:
        raise NotImplementedError

    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(self, X: object, y: ColumnLike | None = None, **params: object) -> Self:
        """Score every candidate on every split, and refit the best.

        The arguments are scikit-learn's. Unlike it, this raises if no candidate has a score.
        """
        self._record: Record | None = None
        searches_itself = type(self)._run_search is not _OnTheEngine._run_search
        if searches_itself or getattr(self, "_skl_callbacks", None) or self.verbose > 1:
            return self._fit_plainly(X, y, params)
        scorers, refit_metric = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        self.multimetric_ = isinstance(scorers, _MultimetricScorer)
        named = scorers._scorers if self.multimetric_ else {"score": scorers}
        candidates = [*self._candidates()]
        request = Request(
            search=self, x=X, y=y, routed=routed, scorers=named, candidates=candidates
        )
        if request.sample is None:
            return self._fit_plainly(X, y, params, candidates)
        splitter = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        pairs = list(splitter.split(X, y, **routed.splitter.split))
        if (results := request.run(pairs)) is None:
            return self._fit_plainly(X, y, params, candidates, pairs)
        if self.verbose:
            count = len(pairs) * len(candidates)
            print(
                f"Fitted {len(pairs)} folds for each of {len(candidates)} candidates: {count} fits"
            )
        fits = results.fits(self.error_score, self.multimetric_)
        if self.error_score == "raise" and (
            causes := [f["fit_error"] for f in fits if f["fit_error"]]
        ):
            raise FoldwiseError(causes[0])
        _warn_or_raise_about_fit_failures(fits, self.error_score)
        self.cv_results_ = self._format_results(candidates, len(pairs), fits)
        self.n_splits_ = len(pairs)
        self.scorer_ = named if self.multimetric_ else scorers
        self._record = results.record
        self._choose(refit_metric)
        if self.refit:
            self._refit(X, y, routed.estimator.fit)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    @property
    def study_(self) -> Study:
        """The search as a `Study`: the corrected estimate, the tables and the plots."""
        check_is_fitted(self)
        record = self._record
        if record is None:
            raise AttributeError(
                "This search ran on scikit-learn's own loop, which keeps no predictions, so it has "
                "no study_. That needs one target column, and a scorer by name or from make_scorer."
            )
        named = self.scorer_ if self.multimetric_ else {"score": self.scorer_}
        first = self.refit if self.refit in named else next(iter(named))
        candidates = self.cv_results_["params"]
        scorers = {
            name: on_predictions(named[name], self.estimator, candidates)
            for name in (first, *named)
        }
        return as_study(record, self.estimator, candidates, scorers, self._search_name)

    def _fit_plainly(
        self,
        x: object,
        y: object,
        params: dict[str, object],
        candidates: list[Settings] | None = None,
        pairs: list[tuple[Array, Array]] | None = None,
    ) -> Self:
        """On scikit-learn's own loop. What was drawn already is not drawn again."""
        given = self.cv
        self._drawn = candidates
        # With routing, only the splitter itself can ask for groups.
        if pairs is not None and not (params and get_config()["enable_metadata_routing"]):
            self.cv = pairs
        try:
            return super().fit(x, y, **params)
        finally:
            self.cv = given

    def _run_search(
        self, evaluate_candidates: Callable[..., object], *, callback_ctx: object = None
    ) -> None:
        if (candidates := self.__dict__.pop("_drawn", None)) is None:
            super()._run_search(evaluate_candidates, callback_ctx=callback_ctx)
        else:
            evaluate_candidates(candidates)

    def _format_results(self, *arguments: object, **options: object) -> dict[str, Any]:
        results = super()._format_results(*arguments, **options)
        deciding = results.get(f"mean_test_{self.refit}")
        means = [values for name, values in results.items() if name.startswith("mean_test_")]
        if np.isnan(means if deciding is None else deciding).all():
            raise FoldwiseError(
                "No candidate has a score, so none is the best. The warnings above give the "
                'causes; error_score="raise" stops at the first.'
            )
        return results

    def _choose(self, metric: str) -> None:
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, metric, self.cv_results_)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]

    def _refit(self, x: object, y: object, fit_params: dict[str, object]) -> None:
        self.best_estimator_ = configured(self.estimator, self.best_params_)
        started = time.perf_counter()
        self.best_estimator_.fit(x, y, **fit_params)
        self.refit_time_ = time.perf_counter() - started
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


class GridSearchCV(_OnTheEngine, model_selection.GridSearchCV):  # type: ignore[misc]
    """scikit-learn's `GridSearchCV`, with its arguments, shared work, and `study_`.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 7, 61]})
        >>> search.fit(*load_iris(return_X_y=True)).best_params_
        {'n_neighbors': 7}
    """

    _search_name = "grid search"

    def _candidates(self) -> Iterable[Settings]:
        return model_selection.ParameterGrid(self.param_grid)


class RandomizedSearchCV(_OnTheEngine, model_selection.RandomizedSearchCV):  # type: ignore[misc]
    """scikit-learn's `RandomizedSearchCV`, with shared work, and with `study_`."""

    _search_name = "random search"

    def _candidates(self) -> Iterable[Settings]:
        return model_selection.ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )
