"""Choosing a size and an activation by cross-validation, on scikit-learn's splitters and searches.

Each function takes one of `nn.estimators`. `cv`, `scoring` and `n_jobs` are scikit-learn's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import nn
from autograd import import_extra
from nn.data import Array


@dataclass(frozen=True, repr=False)
class SizeCurve:
    """Held-out scores against size. `scores` has a row per size and a column per fold."""

    sizes: list[int]
    scores: Array
    label: str

    @property
    def best_size(self) -> int:
        """The smallest size whose mean score is within one standard error of the highest."""
        means = self.scores.mean(1)
        top = self.scores[means.argmax()]
        enough = means >= means.max() - top.std() / np.sqrt(max(1, len(top) - 1))
        return int(np.array(self.sizes)[enough].min())

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve, and return the Matplotlib axes."""
        return nn.plot.size_curve(self, ax=ax)

    def __repr__(self) -> str:
        rows = zip(self.sizes, self.scores, strict=True)
        lines = [f"{size:>{len(self.label)}}  {s.mean():.3f} ± {s.std():.3f}" for size, s in rows]
        return "\n".join([f"{self.label}  score", *lines])


def size_curve(
    estimator: Any,
    x: Any,
    y: Any,
    sizes: Sequence[int | Sequence[int]] = (1, 2, 4, 8, 16, 32, 64),
    *,
    cv: Any = 5,
    scoring: Any = None,
    n_jobs: int | None = None,
) -> SizeCurve:
    """Train a network of each size afresh. A size is a width, or a tuple of hidden widths."""
    scores = _scores_over(estimator, x, y, "hidden_layer_sizes", sizes, cv, scoring, n_jobs)
    return SizeCurve([int(np.sum(size)) for size in sizes], scores, "hidden units")


def compare_activations(
    estimator: Any,
    x: Any,
    y: Any,
    activations: Sequence[str] = ("relu", "leaky_relu", "tanh", "sigmoid"),
    *,
    cv: Any = 5,
    scoring: Any = None,
    n_jobs: int | None = None,
) -> dict[str, Array]:
    """Each activation's score on each fold, with the best mean first."""
    scores = _scores_over(estimator, x, y, "activation", activations, cv, scoring, n_jobs)
    return dict(sorted(zip(activations, scores, strict=True), key=lambda item: -item[1].mean()))


def pruning_curve(
    estimator: Any,
    x: Any,
    y: Any,
    keep: Sequence[float] = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0),
    *,
    cv: Any = 5,
    scoring: Any = None,
    n_jobs: int | None = None,
) -> SizeCurve:
    """Train once per fold, prune to each share with no further training, and score the rest."""
    search = _model_selection(estimator, keep)
    from sklearn.metrics import check_scoring
    from sklearn.utils import _safe_indexing as rows_of  # public, despite its name

    options = {"return_estimator": True, "return_indices": True, "error_score": "raise"}
    folds = search.cross_validate(estimator, x, y, cv=cv, n_jobs=n_jobs, **options)
    score, indices = check_scoring(estimator, scoring), folds["indices"]
    scores = []
    for fitted, train, test in zip(
        folds["estimator"], indices["train"], indices["test"], strict=True
    ):
        pruned = [fitted.prune(rows_of(x, train), keep=share) for share in keep]
        scores.append([score(smaller, rows_of(x, test), rows_of(y, test)) for smaller in pruned])
    sizes = [sum(smaller.hidden_layer_sizes) for smaller in pruned]
    return SizeCurve(sizes, np.array(scores).T, "hidden units kept")


def _scores_over(
    estimator: Any, x: Any, y: Any, name: str, values: Any, cv: Any, scoring: Any, n_jobs: Any
) -> Array:
    """A row of held-out scores for each value of one parameter, all on the same folds."""
    search = _model_selection(estimator, values).GridSearchCV(
        estimator,
        {name: list(values)},
        cv=cv,
        scoring=scoring,
        n_jobs=n_jobs,
        refit=False,
        error_score="raise",
    )
    results = search.fit(x, y).cv_results_
    return np.column_stack([results[f"split{k}_test_score"] for k in range(search.n_splits_)])


def _model_selection(estimator: Any, values: Any) -> Any:
    module = import_extra("sklearn.model_selection", "Cross-validation")
    if not isinstance(estimator, nn.estimators.MLPClassifier | nn.estimators.MLPRegressor):
        raise TypeError(
            "pass nn.estimators.MLPClassifier() or MLPRegressor() first, "
            f"not a {type(estimator).__name__}"
        )
    if not len(values):
        raise ValueError("there is nothing to compare: give at least one value")
    return module
