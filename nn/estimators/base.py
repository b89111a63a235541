"""Training, as the classifier and the regressor share it: from raw data to fitted attributes."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

import autograd
from autograd import Tensor
from nn.data import Array, checked_weights, column_names, take_rows
from nn.estimators import networks, tables
from nn.estimators.batches import Data
from nn.estimators.descent import Descent, recipe_of
from nn.estimators.epochs import Record, run_epochs
from nn.estimators.fitted import ANY_TABLE, Fitted
from nn.estimators.lbfgs import run_lbfgs
from nn.estimators.objective import Diverged, Objective
from nn.estimators.plan import Plan, plan_for
from nn.estimators.settings import check
from nn.layers.containers import Sequential
from nn.layers.normalization import Standardize
from nn.module import Module
from nn.training.history import History

# Up to this many numbers, double precision costs no time.
_FLOAT64_ELEMENTS = 10_000
# A table up to this size is standardized once, into a copy; a larger one, batch by batch.
_COPIED_BYTES = 64 * 2**20


class BaseMLP(Fitted):
    # What a classifier or a regressor supplies.

    def _begin(self, y: Array, weights: Array | None, is_partial: bool) -> tuple[int, list[Module]]:
        """Learn what the targets are. Return the number of outputs, and any layers to end with."""
        raise NotImplementedError

    def _encoded(
        self, y: Array, weights: Array | None, ending: list[Any], is_partial: bool
    ) -> tuple[Array, Array | None]:
        """The targets as the loss takes them, and each row's weight in the loss."""
        raise NotImplementedError

    def _loss(self) -> Callable[..., Tensor]:
        raise NotImplementedError

    def _score_of(self, outputs: Array, y: Array, weights: Array | None) -> float:
        """`score`, from the network's outputs and encoded targets."""
        raise NotImplementedError

    def _auto_strength(self, data: Data) -> float:
        """The L2 strength against the loss summed over the whole table."""
        raise NotImplementedError

    def _auto_sgd_rate(self) -> float:
        return 0.01

    # Training.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from fresh weights, or with `warm_start` from the present ones.

        If that fails or is interrupted, the estimator stays as it was.
        """
        with self._all_or_nothing():
            self._learn(X, y, sample_weight, is_partial=False)
        return self

    def _has_partial_fit(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError('partial_fit needs the solver "adam" or "sgd", not "lbfgs"')
        return True

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, is_partial: bool) -> None:
        check(self)
        is_first = not (self.__sklearn_is_fitted__() and (is_partial or self.warm_start))
        x, y, weights = self._read(X, y, sample_weight, is_first)
        if is_first:
            self._start(x, y, weights, is_partial)
            self.model_._columns = column_names(X)
        else:
            self._go_on(x, y, weights, is_partial)

    def _go_on(self, x: tables.Table, y: Array, weights: Array | None, is_partial: bool) -> None:
        """Train the present network further, with the scaling that it has."""
        model = self._model()
        scaler, network, *ending = model
        targets, row_weights = self._encoded(y, weights, ending, is_partial)
        networks.refuse_other_widths(self, network)
        descent = None if self.solver == "lbfgs" else self._descent
        if descent is None or descent.network is not network or descent.recipe != recipe_of(self):
            descent = None
        seed = self._seed() if descent is None or not is_partial else 0
        data = Data(x, targets, row_weights, np.arange(len(y)))
        plan = self._plan(data, weights, seed, is_partial, is_first=False)
        if descent is None and self.solver != "lbfgs":
            descent = Descent(self, network, seed)
        elif descent is not None and not is_partial:
            descent.restart()
        kept = [(tensor, tensor.detach()) for tensor in (*network.parameters(), *network.buffers())]
        try:
            record = self._solve(scaler, network, data, weights, plan, descent, self.t_)
        except BaseException:
            for tensor, value in kept:
                tensor.assign(value)
            if descent is not None:
                descent.restart()  # its memory may be of weights that diverged
            raise
        self._descent, self._lent = descent, None
        self._note(record)

    def _start(self, x: tables.Table, y: Array, weights: Array | None, is_partial: bool) -> None:
        """Measure the scaling, and train a new network."""
        outputs, ending = self._begin(y, weights, is_partial)
        targets, row_weights = self._encoded(y, weights, ending, is_partial)
        (rows, width), seed, used = x.shape, self._seed(), None
        dtype = np.float64 if rows * width <= _FLOAT64_ELEMENTS else np.float32
        scaler = trained_scaler = Standardize(width)
        if self.standardize:
            measure = tables.measured_at_first if is_partial else tables.measured
            scaler = trained_scaler = measure(x, weights)
        if self._is_sparse and not is_partial and x.nnz:
            # A column that is empty in every row can teach nothing, and hashed text has many.
            used = np.unique(x.indices)
            x = x[:, used]
            trained_scaler = tables.scaler_with(scaler.mean.data[used], scaler.std.data[used])
        elif not self._is_sparse and take_rows(x, slice(1)).dtype == dtype:
            scaler.astype(dtype)  # the data itself has no more precision than this
        data = Data(x, targets, row_weights, np.arange(rows))
        plan = self._plan(data, weights, seed, is_partial, is_first=True)
        with autograd.random.seeded(seed):
            network = networks.build(self, x.shape[1], outputs, anneals=plan.anneals).astype(dtype)
            position = autograd.random.get_state()
        descent = None
        if self.solver != "lbfgs":
            descent = Descent(self, network, seed)
            descent.draw_from(position)
        record = self._solve(trained_scaler, network, data, weights, plan, descent, 0)
        self._descent = descent if used is None and (is_partial or self.warm_start) else None
        del descent  # its memory is free before the network grows
        if used is not None:
            networks.widen(network, used, width)
        self.model_, self._lent = Sequential(scaler, network, *ending).eval(), None
        self.history_, self.loss_curve_, self.validation_scores_, self.t_ = History(), [], None, 0
        self._note(record)

    def _read(self, X: Any, y: Any, sample_weight: Any, is_first: bool) -> tuple[Any, Array, Any]:
        is_plain_y = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iufU"
        if is_first or not (is_plain_y and self._is_plain(X) and len(X) == len(y)):
            self._check_columns(X, is_first)
            X, y = validate_data(self, X, y, reset=is_first, multi_output=True, **ANY_TABLE)
        x = tables.checked_table(X)
        if is_first:
            self._is_sparse = tables.is_mostly_zero(x)
        weights = None if sample_weight is None else checked_weights(sample_weight, x.shape[0])
        held_as = tables.as_sparse if self._is_sparse else tables.as_dense
        return held_as(x), tables.as_dense(y), weights

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _plan(
        self, data: Data, weights: Any, seed: int, is_partial: bool, *, is_first: bool
    ) -> Plan:
        """The penalty goes by the rows' own `weights`, whatever their classes weigh."""
        return plan_for(
            self,
            replace(data, weights=weights),
            seed,
            auto_strength=self._auto_strength,
            sgd_rate=self._auto_sgd_rate(),
            is_partial=is_partial,
            is_first=is_first,
        )

    def _solve(
        self,
        scaler: Standardize,
        network: Sequential,
        data: Data,
        weights: Array | None,
        plan: Plan,
        descent: Descent | None,
        rows_seen: int,
    ) -> Record:
        in_step: Standardize | None = scaler
        if self._is_sparse or 4 * data.x.size <= _COPIED_BYTES:
            dtype = networks.readers(network)[0].weight.dtype
            data, in_step = replace(data, x=tables.standardized(data.x, scaler, dtype)), None
        objective = Objective(network, self._loss(), plan.penalty, in_step)
        network.train()
        try:
            if descent is None:
                record = run_lbfgs(self, objective, data)
            else:
                validate = partial(self._validate, objective, data, weights)
                record = run_epochs(self, plan, descent, objective, data, validate, rows_seen)
        finally:
            network.eval()
        if not all(np.isfinite(w.data).all() for w in network.parameters()):
            raise Diverged
        return record

    def _validate(
        self, objective: Objective, data: Data, weights: Array | None, rows: Array
    ) -> tuple[float, float]:
        """The loss and the score on some rows."""
        network, scaler, y = objective.network, objective.scaler, data.y[rows]
        model = network if scaler is None else Sequential(scaler, network)
        with np.errstate(all="ignore"):
            outputs = networks.outputs_for(model, data.x[rows])
        if not np.isfinite(outputs).all():
            return math.nan, math.nan
        in_loss, in_score = (None if w is None else w[rows] for w in (data.weights, weights))
        loss = objective.loss(outputs, y, sample_weight=in_loss).item()
        has_weight = in_score is not None and in_score.any()
        return loss, self._score_of(outputs, y, in_score if has_weight else None)

    def _note(self, record: Record) -> None:
        """Add a call of training to the fitted attributes."""
        history, latest = self.history_, record.history
        if latest.best_epoch is not None:
            history.best_epoch = len(history.loss) + latest.best_epoch
        history.backend = latest.backend
        history.loss += latest.loss
        history.val_loss += latest.val_loss
        history.penalty += latest.penalty
        if self.loss_curve_ is not history.loss:  # one list serves as both in pickles of 0.3.0
            self.loss_curve_ += record.curve
        if record.scores is not None:
            self.validation_scores_ = (self.validation_scores_ or []) + record.scores
        self.n_iter_, self.t_ = record.iterations, self.t_ + record.rows_seen
