"""The classifier."""

from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import column_or_1d

from nn.data import Array
from nn.estimators.base import BaseMLP
from nn.losses import binary_cross_entropy_with_logits, cross_entropy


class MLPClassifier(ClassifierMixin, BaseMLP):  # type: ignore[misc]
    __doc__ = f"""A classifier for two or more classes of any type, or a 0/1 table of labels.

    `class_weight` is None, "balanced", or a dict from class to weight.

    {BaseMLP.__doc__}"""

    # scikit-learn reads the settings from this signature, so it must spell them all out.
    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: Any = "relu",
        *,
        dropout: Any = 0.0,
        batch_norm: bool = False,
        skip: bool = False,
        alpha: Any = "auto",
        l1_alpha: float = 0.0,
        batch_size: Any = "auto",
        learning_rate_init: Any = "auto",
        max_iter: int = 200,
        early_stopping: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        standardize: bool = True,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool = False,
        backend: str | None = None,
    ) -> None:
        settings = locals()
        super().__init__(**{name: settings[name] for name in BaseMLP._get_param_names()})
        self.class_weight = class_weight

    def _fit(self, x: Array, labels: Array, weights: Array | None) -> None:
        if labels.ndim == 2 and labels.shape[1] == 1:
            labels = column_or_1d(labels, warn=True)
        check_classification_targets(labels)
        self.multilabel_ = labels.ndim == 2
        if self.multilabel_:
            if (
                type_of_target(labels) != "multilabel-indicator"
                or not np.isin(labels, (0, 1)).all()
            ):
                raise ValueError(
                    "a y of several columns must hold only 0 and 1, one column per label; for "
                    "several multi-class targets, use sklearn.multioutput.MultiOutputClassifier"
                )
            self.classes_, targets = np.arange(labels.shape[1]), labels.astype(np.int64)
        else:
            self.classes_, targets = np.unique(labels, return_inverse=True)
            if len(self.classes_) < 2:
                raise ValueError(f"y holds only one class, {labels[0]}; a classifier needs two")
        is_softmax = not self.multilabel_ and len(self.classes_) > 2
        outputs = len(self.classes_) if is_softmax or self.multilabel_ else 1
        loss = cross_entropy if is_softmax else binary_cross_entropy_with_logits
        self._train(
            x, targets, outputs, loss, weights, self._class_weights(labels, targets, weights)
        )

    def _class_weights(self, labels: Array, targets: Array, weights: Array | None) -> Array | None:
        """A factor for each row."""
        if self.class_weight is None:
            return None
        if self.class_weight == "balanced" and not self.multilabel_:
            totals = np.bincount(targets, weights)
            return np.asarray(totals.mean() / np.where(totals > 0, totals, 1)[targets])
        return np.asarray(compute_sample_weight(self.class_weight, labels))

    def _auto_strength(self, x: Array, y: Array, weights: Array | None) -> float:
        return 0.2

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
        logits = self._outputs(X)
        if self.multilabel_:
            return (logits > 0).astype(np.int64)
        chosen = logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(np.intp)
        return np.asarray(self.classes_[chosen])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
