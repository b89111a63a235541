import pickle

import numpy as np
import pandas as pd
import pytest

import autograd
import nn

pytest.importorskip("sklearn")

from sklearn import compose, datasets, linear_model, model_selection, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

from nn.estimators import MLPClassifier, MLPRegressor

WINE = datasets.load_wine(return_X_y=True)
FOLDS = model_selection.KFold(3, shuffle=True, random_state=0)


def score(estimator, x, y):
    return model_selection.cross_val_score(estimator, x, y, cv=FOLDS).mean()


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(max_iter=40), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 50


@pytest.mark.parametrize("name", ["wine", "iris", "breast_cancer", "diabetes"])
def test_defaults_match_a_scaled_linear_model_on_small_raw_tables(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    ours, linear = MLPClassifier, linear_model.LogisticRegression
    if name == "diabetes":
        ours, linear = MLPRegressor, linear_model.RidgeCV
    peer = pipeline.make_pipeline(preprocessing.StandardScaler(), linear())
    assert score(ours(random_state=0), x, y) > score(peer, x, y) - 0.025


def test_defaults_learn_what_a_linear_model_cannot():
    moons = datasets.make_moons(200, noise=0.1, random_state=0)
    assert score(MLPClassifier(random_state=0), *moons) > 0.97
    x = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    assert score(MLPRegressor(random_state=0), x, x[:, 0] * x[:, 1]) > 0.97


@pytest.mark.parametrize("copied_bytes", [0, 2**30])
def test_offsets_scales_and_constant_columns_change_nothing(copied_bytes, monkeypatch):
    monkeypatch.setattr("nn.estimators.base._COPIED_BYTES", copied_bytes)
    x = np.c_[np.random.default_rng(0).normal(size=(4000, 2)), np.zeros(4000)]
    y, raw = x[:, :2] ** 2, x * [1e-9, 1e3, 1] + [0, 1.7e12, 0.1]
    plain = MLPRegressor(max_iter=3, random_state=0).fit(x, y).predict(x)
    found = MLPRegressor(max_iter=3, random_state=0).fit(raw, 1e6 * y + 1e12).predict(raw)
    np.testing.assert_allclose((found - 1e12) / 1e6, plain, atol=1e-3)


def test_text_labels_and_frames_in_a_searched_pipeline():
    table = pd.DataFrame({"size": np.tile([1.0, 900.0], 30), "city": np.repeat(list("abcde"), 12)})
    labels = np.where((table["size"] > 5) ^ (table["city"] < "c"), "yes", "no")
    encoder = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["city"]), remainder="passthrough", sparse_threshold=1
    )
    steps = pipeline.make_pipeline(encoder, MLPClassifier(max_iter=60, random_state=0))
    grid = {"mlpclassifier__activation": ["identity", "relu"]}
    search = model_selection.GridSearchCV(steps, grid, cv=FOLDS).fit(table, labels)
    assert search.best_params_ == {"mlpclassifier__activation": "relu"}
    assert list(search.predict(table)) == list(labels)
    with pytest.raises(ValueError, match="column 'city'"):
        MLPClassifier().fit(table, labels)


def test_each_label_has_a_probability_of_its_own(data):
    labels = (data[0][:, :3] > 0).astype(int)
    fitted = MLPClassifier(random_state=0).fit(data[0], labels)
    np.testing.assert_array_equal(fitted.predict(data[0]), labels)
    assert fitted.predict_proba(data[0]).sum(1).max() > 2.5


def test_balanced_class_weights_even_the_odds():
    x, y = np.zeros((60, 1)), ["rare"] * 6 + ["usual"] * 54
    for weights, odds in (None, 0.1), ("balanced", 0.5), ({"rare": 27}, 0.75):
        fitted = MLPClassifier(class_weight=weights, random_state=0).fit(x, y)
        assert fitted.predict_proba([[0]])[0, 0] == pytest.approx(odds, abs=0.01)


def test_without_hidden_layers_the_penalties_give_ridge_and_lasso(data):
    x, y = data[0], data[0] @ [0.5, -0.3, 0.02, 0]
    options = {"batch_size": 70, "max_iter": 600, "standardize": False, "random_state": 0}
    for penalties, peer in [
        ({"alpha": 20.0}, linear_model.Ridge(20.0)),
        ({"alpha": 0, "l1_alpha": 7.0}, linear_model.Lasso(7.0 / 70)),
    ]:
        found = MLPRegressor((), **penalties, **options).fit(x, y).predict(x)
        np.testing.assert_allclose(found, peer.fit(x, y).predict(x), atol=5e-3)


def test_every_extra_at_once_compiles_and_pickles():
    extras = {"dropout": [0.1, 0.0], "batch_norm": True, "skip": True, "l1_alpha": 1e-3}
    estimator = MLPClassifier((16, 8), ["relu", "logistic"], **extras, random_state=0)
    estimator.set_params(early_stopping=True, tol=0.01, class_weight="balanced").fit(*WINE)
    kinds = {type(module) for module in estimator.model_.modules()}
    assert kinds >= {nn.Dropout, nn.BatchNorm1d, nn.Residual, nn.ReLU, nn.Sigmoid}
    assert estimator.history_.backend != "eager"
    assert len(estimator.history_.val_loss) == estimator.n_iter_ < 200
    assert pickle.loads(pickle.dumps(estimator)).score(*WINE) == estimator.score(*WINE) > 0.95


def test_early_stopping_trains_on_a_class_with_one_row():
    y = np.r_[WINE[1][:-1], 3]
    assert MLPClassifier(early_stopping=True, max_iter=2).fit(WINE[0], y).history_.val_loss


def test_random_state_is_private():
    curves = []
    for seed in 1, 2:
        autograd.manual_seed(seed)
        before = autograd.random.get_state()
        curves.append(MLPClassifier(dropout=0.2, max_iter=3, random_state=7).fit(*WINE).loss_curve_)
        assert autograd.random.get_state() == before
    assert curves[0] == curves[1]


@pytest.mark.parametrize(
    "setting",
    [{"alpha": -1}, {"max_iter": 0}, {"batch_size": "big"}, {"hidden_layer_sizes": (4, 0)}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        MLPClassifier(**setting).fit(*WINE)


def test_the_curves_are_plain_cross_validation():
    estimator, (x, y) = MLPClassifier((20,), max_iter=20, random_state=0), WINE
    expected = model_selection.cross_val_score(estimator, x, y, cv=FOLDS).tolist()
    sizes = nn.size_curve(estimator, x, y, [1, 20, (30, 10)], cv=FOLDS)
    assert (sizes.sizes, sizes.scores[1].tolist(), sizes.best_size) == ([1, 20, 40], expected, 20)
    pruned = nn.pruning_curve(estimator, pd.DataFrame(x), pd.Series(y), [0.05, 1.0], cv=FOLDS)
    assert (pruned.sizes, pruned.scores[1].tolist()) == ([1, 20], expected)
    assert pruned.scores[0].mean() < 0.8
    compared = nn.compare_activations(estimator, x, y, ["sigmoid", "relu"], cv=FOLDS)
    assert compared["relu"].tolist() == expected
    first, second = compared.values()
    assert first.mean() >= second.mean()


def test_a_search_on_a_dask_cluster_gives_the_serial_scores():
    distributed = pytest.importorskip("distributed")
    import joblib

    def scores(n_jobs):
        estimator = MLPClassifier(dropout=0.1, max_iter=40, random_state=0)
        return nn.size_curve(estimator, *WINE, [2, 8], scoring="neg_log_loss", n_jobs=n_jobs).scores

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        found = scores(n_jobs=-1)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(tasks) == 2
    assert sum(tasks.values()) >= 2
    np.testing.assert_array_equal(found, scores(n_jobs=None))


def test_a_failed_fit_loses_nothing():
    fitted = MLPClassifier(max_iter=2).fit(*WINE)
    before = fitted.predict_proba(WINE[0])
    with pytest.raises(ValueError, match="NaN in column 0"):
        fitted.fit([[np.nan], [1.0]], ["a", "b"])
    with pytest.raises(ValueError, match="alpha"):
        fitted.set_params(alpha=-1).fit([[0.0], [1.0]], ["a", "b"])
    np.testing.assert_array_equal(fitted.predict_proba(WINE[0]), before)
    assert fitted.classes_.tolist() == [0, 1, 2]
