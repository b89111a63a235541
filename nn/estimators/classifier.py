"""The classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import column_or_1d

from autograd import Tensor
from nn.data import Array
from nn.estimators.base import BaseMLP
from nn.estimators.batches import Data
from nn.estimators.exported import Classification
from nn.estimators.settings import Settings
from nn.losses import binary_cross_entropy_with_logits, cross_entropy
from nn.module import Module


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifier(ClassifierMixin, BaseMLP):  # type: ignore[misc]
    __doc__ = f"""A classifier for two or more classes of any type, or a 0/1 table of labels.

    It takes the place of scikit-learn's. `class_weight` is None, "balanced", or a dict from class
    to weight.
    {Settings.__doc__}"""

    class_weight: Any = None
    loss = "log_loss"  # no setting, but scikit-learn's has it

    @available_if(BaseMLP._has_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call needs `classes`: all that will come.

        The scaling is measured in the first call, and the optimizer is kept between calls.
        """
        is_first = not self.__sklearn_is_fitted__()
        if is_first and classes is None:
            raise ValueError(
                "classes must be passed on the first call to partial_fit: write "
                "partial_fit(X, y, classes=numpy.unique(all_labels))"
            )
        with self._all_or_nothing():
            if is_first:
                self.classes_ = np.unique(classes)
            elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the last call to partial_fit, "
                    f"which had {self.classes_!r}; for other classes, train a new estimator"
                )
            self._learn(X, y, sample_weight, is_partial=True)
        return self

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, without underflow."""
        logits = self._outputs(X)
        if self.multilabel_:
            return np.asarray(log_expit(logits))
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        return np.asarray(log_softmax(logits, axis=1))

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`: the probability of that class or label."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row, or a 0/1 table of the labels likelier than not."""
        chosen = _chosen(self._outputs(X), self.multilabel_)
        return np.asarray(chosen if self.multilabel_ else self.classes_[chosen])

    @property
    def out_activation_(self) -> str:
        return "softmax" if len(self.classes_) > 2 and not self.multilabel_ else "logistic"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _to_export(self, example: Any) -> tuple[Module, Any, Array | None]:
        """For `nn.export_onnx`: a model that predicts, a checked example, and the labels."""
        model = Classification(self._model(), self.multilabel_)
        return model, self._features(example), None if self.multilabel_ else self.classes_

    # What training asks of a classifier.

    def _begin(self, y: Array, weights: Array | None, is_partial: bool) -> tuple[int, list[Module]]:
        check_classification_targets(y)
        self.multilabel_ = y.ndim == 2 and y.shape[1] > 1
        if self.multilabel_:
            self.classes_ = np.arange(y.shape[1])
        elif not is_partial:
            self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {y.flat[0]}; a classifier needs two")
        return (len(self.classes_) if self.multilabel_ or len(self.classes_) > 2 else 1), []

    def _encoded(
        self, y: Array, weights: Array | None, ending: list[Any], is_partial: bool
    ) -> tuple[Array, Array | None]:
        targets = self._label_table(y) if self.multilabel_ else self._indices(y, is_partial)
        if self.class_weight is not None:
            factors = self._class_weights(targets, weights, is_partial)
            weights = factors if weights is None else weights * factors
        is_softmax = self.out_activation_ == "softmax"
        return (targets if is_softmax else targets.reshape(len(y), -1)), weights

    def _label_table(self, y: Array) -> Array:
        if type_of_target(y) != "multilabel-indicator" or not np.isin(y, (0, 1)).all():
            raise ValueError(
                "a y of several columns must hold only 0 and 1, one column per label; for "
                "several multi-class targets, use sklearn.multioutput.MultiOutputClassifier"
            )
        if y.shape[1] != len(self.classes_):
            raise ValueError(f"y has {y.shape[1]} labels, and had {len(self.classes_)} before")
        return y.astype(np.int64)

    def _indices(self, y: Array, is_partial: bool) -> Array:
        labels = y if y.ndim == 1 else column_or_1d(y, warn=True)
        found, places = np.unique(labels, return_inverse=True)
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        indices = [known.get(label, -1) for label in found.tolist()]
        if not is_partial and indices != list(range(len(known))):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {found}"
            )
        if -1 in indices:
            raise ValueError(
                f"`y` has classes not in `self.classes_`, which are {self.classes_}: "
                f"{found[np.array(indices) < 0]}. Name them all in the first call to partial_fit"
            )
        return np.array(indices, np.int64)[places]

    def _class_weights(self, targets: Array, weights: Array | None, is_partial: bool) -> Array:
        """A factor for each row."""
        if self.class_weight == "balanced" and is_partial:
            raise ValueError(
                'class_weight="balanced" needs all the labels at once; give partial_fit a dict, '
                "such as sklearn.utils.compute_class_weight helps to make"
            )
        if self.multilabel_:
            return np.asarray(compute_sample_weight(self.class_weight, targets))
        if self.class_weight == "balanced":
            totals = np.bincount(targets, weights)
            return np.asarray(totals.mean() / np.where(totals > 0, totals, 1)[targets])
        return np.asarray(compute_sample_weight(self.class_weight, self.classes_)[targets])

    def _loss(self) -> Callable[..., Tensor]:
        is_softmax = self.out_activation_ == "softmax"
        return cross_entropy if is_softmax else binary_cross_entropy_with_logits

    def _score_of(self, outputs: Array, y: Array, weights: Array | None) -> float:
        is_right = _chosen(outputs, self.multilabel_).reshape(y.shape) == y
        return float(np.average(is_right.reshape(len(y), -1).all(1), weights=weights))

    def _auto_strength(self, data: Data) -> float:
        return 0.2


def _chosen(logits: Array, is_multilabel: bool) -> Array:
    """Each row's class index, or its 0/1 labels."""
    if is_multilabel:
        return (logits > 0).astype(np.int64)
    return np.asarray(logits.argmax(1) if logits.shape[1] > 1 else logits[:, 0] > 0, np.int64)
