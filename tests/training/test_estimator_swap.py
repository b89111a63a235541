"""Code written for scikit-learn's MLPs, compared with what scikit-learn itself does."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import autograd
import nn

pytest.importorskip("sklearn")

from scipy import sparse, special
from sklearn import datasets, exceptions, feature_extraction, linear_model, neural_network
from sklearn.utils.estimator_checks import check_estimator

from nn.estimators import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 4))
TARGETS = {
    "classes": X[:, :3].argmax(1),
    "two classes": np.where(X[:, 0] > X[:, 1], "yes", "no"),
    "labels": (X[:, :3] > 0).astype(int),
    "number": X[:, 0] * X[:, 1],
    "numbers": np.sin(X[:, :2]),
}
WINE = datasets.load_wine(return_X_y=True)


def kind_for(y):
    return MLPRegressor if y.dtype.kind == "f" else MLPClassifier


def numbers_from(estimator, x):
    return getattr(estimator, "predict_proba", estimator.predict)(x)


def twins(y, **settings):
    """Ours and scikit-learn's, with the same weights, each about to go on from them."""
    settings |= {"hidden_layer_sizes": (5, 3), "shuffle": False, "warm_start": True}
    ours = kind_for(y)(standardize=False, **settings).fit(X, y)
    theirs = getattr(neural_network, type(ours).__name__)(random_state=0, **settings).fit(X, y)
    ours.coefs_, ours.intercepts_ = copy.deepcopy((theirs.coefs_, theirs.intercepts_))
    return ours, theirs


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_every_setting_and_fitted_attribute_is_there(kind):
    y = TARGETS["classes"]
    theirs = getattr(neural_network, kind.__name__)(max_iter=3, early_stopping=True).fit(X, y)
    ours = kind(**theirs.get_params()).fit(X, y)
    assert [n for n in vars(theirs) if n[0] != "_" and not hasattr(ours, n)] == []
    for name in "n_iter_", "n_layers_", "n_outputs_", "out_activation_", "t_", "best_loss_":
        assert getattr(ours, name) == getattr(theirs, name)
    assert len(ours.validation_scores_) == len(ours.loss_curve_) == 3
    assert ours.best_validation_score_ == max(ours.validation_scores_)
    assert not hasattr(kind(), "coefs_")
    assert not hasattr(kind(solver="lbfgs"), "partial_fit")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "sgd", "activation": "logistic"},
        {"solver": "sgd", "activation": "identity", "nesterovs_momentum": False, "momentum": 0.5},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.1},
        {"learning_rate": "constant", "activation": "tanh", "beta_1": 0.8, "epsilon": 1e-14},
    ],
)
def test_from_the_same_weights_it_takes_scikit_learns_steps(target, settings):
    y, usual = TARGETS[target], {"alpha": 0.1, "batch_size": 16, "learning_rate_init": 0.01}
    ours, theirs = twins(y, max_iter=3, **usual, **settings)
    ours.t_ = theirs.t_ = 0
    for estimator in ours, theirs:
        estimator.fit(X, y)
    np.testing.assert_allclose(numbers_from(ours, X), numbers_from(theirs, X), atol=1e-7)
    if y.ndim == 1:
        np.testing.assert_allclose(ours.loss_curve_[3:], theirs.loss_curve_[3:], rtol=1e-6)


@pytest.mark.parametrize("target", ["classes", "two classes", "number"])
def test_lbfgs_takes_scikit_learns_steps(target):
    y = TARGETS[target]
    ours, theirs = twins(y, solver="lbfgs", alpha=0.1, activation="tanh", max_iter=8)
    with pytest.warns(exceptions.ConvergenceWarning):
        ours.fit(X, y)
    assert ours.loss_ == pytest.approx(theirs.fit(X, y).loss_, rel=1e-6)
    assert ours.n_iter_ == theirs.n_iter_


def test_lbfgs_sums_a_long_weighted_table_to_ridge_regression():
    x, weights = RNG.normal(size=(4500, 2)), RNG.uniform(size=4500)
    y = x @ [1.0, -2.0] + RNG.normal(size=4500)
    options = {"solver": "lbfgs", "alpha": 500.0, "tol": 1e-8, "standardize": False}
    found = MLPRegressor((), **options).fit(x, y, weights).coefs_[0][:, 0]
    np.testing.assert_allclose(found, linear_model.Ridge(500.0).fit(x, y, weights).coef_, rtol=1e-4)


def test_the_poisson_loss_gives_poisson_regression():
    x, counts = 5 + X[:, :2], RNG.poisson(np.exp(4 + X[:, 0]))
    ours = MLPRegressor((), loss="poisson", solver="lbfgs", alpha=0, tol=1e-9).fit(x, counts)
    peer = linear_model.PoissonRegressor(alpha=0, tol=1e-9, max_iter=500).fit(x, counts)
    np.testing.assert_allclose(ours.predict(x), peer.predict(x), rtol=1e-3)
    np.testing.assert_allclose(ours.coefs_[0][:, 0], peer.coef_, atol=1e-3)
    with pytest.raises(ValueError, match="for counts"):
        ours.fit(x, -counts)


def test_an_adaptive_rate_falls_by_fifths_until_it_is_tiny():
    options = {"solver": "sgd", "tol": 1e9, "n_iter_no_change": 2, "learning_rate_init": 0.01}
    assert MLPClassifier(**options).fit(*WINE).n_iter_ == 3
    # 0.01 / 5⁶ is the first rate below 1e-6.
    assert MLPClassifier(learning_rate="adaptive", **options).fit(*WINE).n_iter_ == 1 + 2 * 7


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_the_other_solvers_pass_scikit_learns_checks(kind, solver):
    # Like scikit-learn's own, neither settles so soon that weights and repeats agree to 7 digits.
    unsettled = "check_sample_weight_equivalence"
    results = check_estimator(kind((20,), solver=solver, max_iter=25), on_fail=None, on_skip=None)
    failed = [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert [pair for pair in failed if not pair[0].startswith(unsettled)] == []


@pytest.mark.parametrize("batch_norm", [False, True])
def test_coefs_are_for_raw_features_and_can_be_edited(batch_norm):
    x, y = WINE[0], WINE[0][:, -2:]
    fitted = MLPRegressor((6,), "logistic", batch_norm=batch_norm, max_iter=5).fit(x, y)
    (w, v), (b, c), before = fitted.coefs_, fitted.intercepts_, fitted.predict(x)
    np.testing.assert_allclose(special.expit(x @ w + b) @ v + c, before)
    fitted.intercepts_[1] += 7
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(x), before + 7)
    fitted.coefs_[0][:] = 0
    assert np.ptp(fitted.predict(x), axis=0).max() < 1e-9
    with pytest.raises(ValueError, match="shapes"):
        fitted.coefs_ = [w]
    assert len(fitted.coefs_) == 2


def test_a_regressors_model_trains_on_in_the_targets_units():
    x, y = datasets.load_diabetes(return_X_y=True)
    fitted = MLPRegressor(max_iter=30, random_state=0).fit(x, y)
    before, coefs = fitted.score(x, y), fitted.coefs_[0].copy()
    nn.fit(fitted.model_, x, y, loss=nn.mse_loss, epochs=5, progress=False)
    assert fitted.score(x, y) > before - 0.01
    assert not np.array_equal(fitted.coefs_[0], coefs)


def test_partial_fit_is_fit_an_epoch_at_a_time_even_through_pickles():
    options = {"learning_rate": "constant", "alpha": 0.01, "batch_size": 89, "dropout": 0.2}
    whole = MLPClassifier((8,), max_iter=4, random_state=0, **options).fit(*WINE)
    stream = MLPClassifier((8,), random_state=0, **options)
    for _ in range(4):
        with autograd.no_grad():
            stream = pickle.loads(pickle.dumps(stream.partial_fit(*WINE, classes=[0, 1, 2])))
    np.testing.assert_allclose(stream.loss_curve_, whole.loss_curve_)
    assert stream.t_ == whole.t_ == 4 * 178


def test_partial_fit_keeps_its_scaling_and_compiles_once_for_ragged_chunks():
    traces = []

    class Counted(MLPRegressor):
        def _loss(self):
            return counted_loss

    def counted_loss(outputs, y, sample_weight):
        traces.append(1)
        return nn.mse_loss(outputs, y, sample_weight=sample_weight)

    (x, _), stream = WINE, Counted((8,), backend="numpy", dropout=0.1)
    stream.partial_fit(x[:100], x[:100, 0])
    first, scaling = len(traces), stream.model_[0].mean.numpy()
    for rows in 1, 7, 64, 65, 178:
        stream.partial_fit(x[-rows:], x[-rows:, 0])
    assert len(traces) == first
    np.testing.assert_array_equal(stream.model_[0].mean.data, scaling)


def test_a_stream_of_single_rows_learns():
    stream, y = MLPClassifier(random_state=0), TARGETS["two classes"]
    for row in np.tile(np.arange(50), 6):
        stream.partial_fit(X[[row]], y[[row]], classes=["no", "yes"])
    assert stream.score(X, y) > 0.9


def test_further_training_that_fails_loses_nothing():
    stream = MLPRegressor(solver="sgd", batch_size=2).partial_fit(X, TARGETS["number"])
    before = stream.predict(X)
    with pytest.raises(ValueError, match="diverged"):
        stream.partial_fit(1e200 * X, TARGETS["number"])
    with pytest.raises(ValueError, match="2 targets"):
        stream.partial_fit(X, TARGETS["numbers"])
    with pytest.raises(ValueError, match="NaN"):
        stream.partial_fit(X, np.full(50, np.nan))
    np.testing.assert_array_equal(stream.predict(X), before)
    assert len(stream.partial_fit(X, TARGETS["number"]).loss_curve_) == 2


def test_classes_are_fixed_by_the_first_call():
    stream = MLPClassifier(warm_start=True)
    with pytest.raises(ValueError, match="classes must be passed"):
        stream.partial_fit(X[:2], ["a", "b"])
    stream.partial_fit(X[:2], ["a", "b"], classes=["c", "b", "a"])
    with pytest.raises(ValueError, match="not in"):
        stream.partial_fit(X[:1], ["d"])
    with pytest.raises(ValueError, match="same classes"):
        stream.fit(X[:2], ["a", "b"])
    assert stream.predict_proba(X).shape == (50, 3)


@pytest.mark.parametrize("labels", [list("abcd"), [0, 1, 2, 3]])
def test_columns_in_another_order_are_refused(labels):
    table, y = pd.DataFrame(X, columns=labels), TARGETS["number"]
    fitted = MLPRegressor(max_iter=2).fit(table, y)
    for use in fitted.predict, lambda other: fitted.partial_fit(other, y):
        with pytest.raises(ValueError, match="order"):
            use(table[labels[::-1]])
    with pytest.raises(ValueError, match="order"):
        nn.predict(fitted.model_, table[labels[::-1]])


def test_a_stream_does_not_magnify_a_column_that_has_hardly_varied_yet():
    first = np.c_[1e-3 * X, np.eye(50)[0] / 255]
    stream = MLPClassifier().partial_fit(first, TARGETS["classes"], classes=[0, 1, 2])
    np.testing.assert_allclose(stream.model_[0].std.data, [*first.std(0)[:4], 1])


def test_threads_predict_alike_from_a_model_left_in_training_mode():
    fitted = MLPClassifier(dropout=0.5, batch_norm=True, max_iter=2).fit(*WINE)
    expected = fitted.predict_proba(WINE[0])
    fitted.model_.train()
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(fitted.predict_proba, [WINE[0]] * 60):
            np.testing.assert_allclose(found, expected)


def documents(count, words=800):
    """Each of three topics adds a few words of its own to those that everyone uses."""
    rng, common = np.random.default_rng(1), 1 / np.arange(1, words + 1)
    topics = 0.8 * common / common.sum() + 0.2 * rng.dirichlet(np.full(words, 0.1), 3)
    y = rng.integers(0, 3, count)
    return [" ".join(f"w{n}" for n in rng.choice(words, 30, p=topics[k])) for k in y], y


def test_tf_idf_rows_are_classified_as_well_as_by_scikit_learn():
    texts, y = documents(900)
    x = feature_extraction.text.TfidfVectorizer().fit_transform(texts)
    ours, theirs = (
        kind(random_state=0).fit(x[:300], y[:300]).score(x[300:], y[300:])
        for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert ours >= theirs - 0.005


@pytest.mark.parametrize(
    "settings",
    [{"solver": "lbfgs"}, {"skip": True, "early_stopping": True}, {"batch_norm": True}],
)
def test_sparse_and_dense_rows_train_and_predict_alike(settings):
    texts, y = documents(300)
    counts = feature_extraction.text.CountVectorizer().fit_transform(texts)
    x = sparse.hstack([counts, np.zeros((300, 9)), 1e9 + 50 * y[:, None]]).tocsc()
    first, second = (
        MLPClassifier((8,), max_iter=15, random_state=0, **settings).fit(table, y)
        for table in (x, x.toarray())
    )
    np.testing.assert_allclose(first.predict_proba(x), second.predict_proba(x.toarray()), atol=1e-5)
    assert first.score(x, y) > 0.75


def test_hashed_text_trains_whole_or_in_a_stream():
    texts, y = documents(300)
    x = feature_extraction.text.HashingVectorizer(n_features=2**18).transform(texts)
    options = {"hidden_layer_sizes": (4,), "learning_rate_init": 0.05, "random_state": 0}
    whole, stream = MLPClassifier(max_iter=8, **options).fit(x, y), MLPClassifier(**options)
    for start in (0, 100, 200) * 3:
        stream.partial_fit(x[start : start + 100], y[start : start + 100], classes=[0, 1, 2])
    for fitted in whole, stream:
        assert fitted.coefs_[0].shape == (2**18, 4)
        assert fitted.score(x, y) > 0.9
        assert fitted.predict(sparse.csr_array((1, 2**18))).shape == (1,)


@pytest.mark.parametrize("target", TARGETS)
def test_a_saved_estimator_comes_back_whole(target, tmp_path):
    table, y = pd.DataFrame(1e3 * X + 5, columns=list("abcd")), TARGETS[target]
    fitted = kind_for(y)((5, 3), batch_norm=True, early_stopping=True, max_iter=3).fit(table, y)
    nn.save(fitted, tmp_path / "estimator.safetensors")
    loaded = nn.load_model(tmp_path / "estimator.safetensors")
    np.testing.assert_array_equal(loaded.predict(table), fitted.predict(table), strict=True)
    assert loaded.get_params() == fitted.get_params()
    assert (loaded.validation_scores_, loaded.history_) == (
        fitted.validation_scores_,
        fitted.history_,
    )
    with pytest.raises(ValueError, match="order"):
        loaded.predict(table[list("dcba")])
    assert len(loaded.set_params(warm_start=True).fit(table, y).loss_curve_) == 6
