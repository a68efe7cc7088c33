"""The scikit-learn estimators."""

import pickle
import random

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score

from rrl import BoostedClassifier, BoostedRegressor, Case, RrlError, TreeClassifier, TreeRegressor
from rrl.engine.prolog import run_query
from rrl.logic.terms import atom

ESTIMATOR_CLASSES = [TreeRegressor, TreeClassifier, BoostedRegressor, BoostedClassifier]


def make_scenes(count, seed=0):
    """The label is 1 if a red object is inside a triangle."""
    rng, X, y = random.Random(seed), [], []
    for _ in range(count):
        shapes = [rng.choice(["triangle", "circle"]) for _ in range(4)]
        colours = [rng.choice(["red", "blue"]) for _ in range(4)]
        inside = [(i, i + 1) for i in range(3) if rng.random() < 0.6]
        facts = [f"{shape}(o{i})" for i, shape in enumerate(shapes)]
        facts += [f"colour(o{i}, {colour})" for i, colour in enumerate(colours)]
        X.append(facts + [f"in(o{i}, o{j})." for i, j in inside])
        y.append(int(any(colours[i] == "red" and shapes[j] == "triangle" for i, j in inside)))
    return X, np.array(y)


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_follows_scikit_learn_conventions(estimator_class):
    (X, y), (X_test, y_test) = make_scenes(300), make_scenes(100, 1)
    model = estimator_class(min_leaf=3)
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert is_classifier(model) != is_regressor(model)
    assert clone(model).get_params() == model.get_params()
    assert model.fit(X, y) is model
    assert model.score(X_test, y_test) > 0.97
    assert (pickle.loads(pickle.dumps(model)).predict(X_test) == model.predict(X_test)).all()
    assert model.to_prolog() == clone(model).fit(X, y).to_prolog()
    assert len(model.predict([])) == 0


def test_works_in_model_selection():
    X, y = make_scenes(240)
    assert cross_val_score(TreeRegressor(), X, y, cv=3).min() > 0.9
    search = GridSearchCV(TreeClassifier(), {"max_depth": [0, 4]}, cv=3, scoring="roc_auc")
    assert search.fit(X, y).best_params_ == {"max_depth": 4}


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_exported_prolog_matches_predict(estimator_class, tmp_path):
    X, y = make_scenes(200)
    model = estimator_class(
        **({"n_estimators": 4} if "Boosted" in estimator_class.__name__ else {})
    ).fit(X, y)
    scores = "S1, S2" if estimator_class is BoostedClassifier else "S1"
    (tmp_path / "m.pl").write_text(
        ":- dynamic triangle/1, circle/1, colour/2, in/2.\n" + model.to_prolog("predicted")
    )
    module = f"tree_{estimator_class.__name__}"
    run_query(f"{module}:consult({atom(str(tmp_path / 'm.pl'))})")
    for facts, expected in zip(X[:30], model.predict(X[:30]), strict=True):
        fact_list = ",".join(fact.rstrip(".") for fact in facts)
        (bindings,) = run_query(
            f"snapshot((forall(member(_F, [{fact_list}]), assertz({module}:_F)), "
            f"{module}:predicted({scores})))"
        )
        answer = (
            bindings["S2"] > bindings["S1"]
            if estimator_class is BoostedClassifier
            else bindings["S1"]
        )
        assert answer == pytest.approx(expected, abs=1e-6)


def make_family(person_count, seed):
    rng = random.Random(seed)
    parents = {child: rng.randrange(max(0, child - 9), child) for child in range(1, person_count)}
    facts = [f"parent('P{parent}', 'P{child}')" for child, parent in parents.items()]
    pairs = [(a, b) for a in range(person_count) for b in range(a, min(person_count, a + 18))]
    labels = [parents.get(parents.get(b)) == a for a, b in pairs]
    return facts, [(f"P{a}", f"P{b}") for a, b in pairs], labels


@pytest.mark.parametrize("estimator_class", [TreeClassifier, BoostedClassifier])
def test_examples_can_be_keys_into_the_background(estimator_class):
    facts, X, y = make_family(150, 0)
    model = estimator_class(head=["person", "person"], background=facts, max_imbalance=3).fit(
        np.array(X), y
    )
    facts, X, y = make_family(200, 1)
    assert model.with_background(facts).score(X, y) == 1


@pytest.mark.parametrize("estimator_class", [TreeClassifier, BoostedClassifier])
def test_undersampling_preserves_probabilities(estimator_class):
    X = [["a"]] * 2000 + [[]] * 2000
    y = [1] * 200 + [0] * 1800 + [1] * 20 + [0] * 1980
    probabilities = (
        estimator_class(max_imbalance=2, significance=1).fit(X, y).predict_proba(X)[:, 1]
    )
    assert probabilities[[0, -1]] == pytest.approx([0.1, 0.01], rel=0.25)
    assert roc_auc_score(y, probabilities) > 0.7


def test_fact_in_background_and_case_is_counted_once():
    X = [Case((), ["p(a)", "p(b)", "p(c)"][start:end]) for start in (0, 1) for end in (1, 2, 3)] * 5
    model = TreeRegressor(background=["p(a)"]).fit(X, [1, 2, 3] * 10)
    assert model.score(X, [1, 2, 3] * 10) == 1


def test_sample_weights_multiple_outputs_and_multiclass():
    model = TreeRegressor().fit([[], [], []], [[0, 1], [4, 1], [99, 1]], [3, 1, 0])
    assert model.predict([[]]).tolist() == [[1, 1]]
    X, y = [["a"], ["b"], []] * 10, ["x", "y", "z"] * 10
    for estimator_class in (TreeClassifier, BoostedClassifier):
        assert estimator_class().fit(X, y).predict(X[:3]).tolist() == y[:3]


@pytest.mark.parametrize("pruning", ["evidence", "errors"])
def test_pruning_removes_splits_on_label_noise(pruning):
    X, y = make_scenes(400)
    noisy = np.where(np.random.default_rng(0).random(400) < 0.1, 1 - y, y)
    unpruned, pruned = (TreeClassifier(pruning=method).fit(X, noisy) for method in (None, pruning))
    assert pruned.tree_.test_count < unpruned.tree_.test_count
    assert pruned.score(*make_scenes(300, 1)) >= unpruned.score(*make_scenes(300, 1))


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("counts", [(1, 1), (2, 1), (4, 2), (1, 11), (3, 37), (2, 2, 2), (1, 2, 1)])
def test_tiny_dataset_gives_the_obvious_tests(estimator_class, counts):
    y = [label for label, count in enumerate(counts) for _ in range(count)]
    X = [[["new(m)"], ["worn(m)"], ["broken(m)"]][label] for label in y]
    X = [[*facts, f"site(m, {'ab'[row % 2]})"] for row, facts in enumerate(X)]
    assert estimator_class().fit(X, y).predict(X) == pytest.approx(y, abs=0.05)


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_tiny_dataset_respects_explicit_limits(estimator_class):
    X, y = [["worn"], ["worn"], []], [1, 1, 0]
    assert len(set(estimator_class(min_leaf=2).fit(X, y).predict(X))) == 1


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_tiny_dataset_with_an_exception_gives_the_obvious_test(estimator_class):
    model = estimator_class().fit([["worn"]] * 3 + [[]] * 3, [1, 1, 1, 1, 0, 0])
    assert model.predict([["worn"], []]).round().tolist() == [1, 0]


def test_tiny_dataset_does_not_memorise_a_mislabelled_example():
    X = [[f"serial_{row}", *["worn"] * (row < 8)] for row in range(16)]
    model = TreeClassifier().fit(X, [0] + [1] * 7 + [0] * 8)
    assert model.predict(X).tolist() == [1] * 8 + [0] * 8


def test_partial_fit_learns_new_relations_in_bounded_memory():
    model, sizes = TreeClassifier(memory=300), []
    model.partial_fit([[], []], [0, 1], classes=[0, 1])
    for seed in range(40):
        model.partial_fit(*make_scenes(50, seed))
        sizes.append(len(pickle.dumps(model._stream._batches)))
    assert model.score(*make_scenes(200, 99)) > 0.97
    assert sizes[-1] < 1.2 * sizes[10]


def test_partial_fit_continues_after_fit():
    model = TreeRegressor().fit([["a"]] * 10 + [[]] * 10, [1] * 10 + [0] * 10)
    model.partial_fit([["a"]] * 5, [4] * 5)
    assert model.predict([["a"], []]).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (TreeRegressor(), [], [], "no examples"),
        (TreeRegressor(), [["a"]], [1, 2], "one target"),
        (TreeRegressor(), [["a"]], ["high"], "numbers"),
        (TreeRegressor(), [["a"]], [np.nan], "finite"),
        (TreeRegressor(), ["on(a,b)"], [1], "collection of facts"),
        (TreeRegressor(), [[("on", "a")]], [1], "a fact must be"),
        (TreeRegressor(), [["on(a"]], [1], "can't read"),
        (TreeRegressor(), [["likes(Ann,bob)"]], [1], "variable Ann"),
        (TreeRegressor(), [["in(1,2)"]], [1], "Specify `relations`"),
        (TreeRegressor(relations=["onn(a,a)"]), [["on(a,b)"]], [1], "declared relations"),
        (TreeRegressor(head=["a", "b"]), ["x"], [1], "2 types"),
        (TreeRegressor(pruning="errors"), [["a"]], [1], "pruning must be"),
        (TreeClassifier(min_leaf=0), [["a"]], [1], "min_leaf must be an integer .* 1.*, not 0"),
        (TreeClassifier(criterion="best"), [["a"]], [1], "criterion must be .*gini.*, not 'best'"),
        (TreeClassifier(max_imbalance=0.5), [["a"]], [1], "max_imbalance must be .*, not 0.5"),
        (TreeRegressor(memory=1), [["a"]], [1], "memory must be an integer of at least 2, not 1"),
        (BoostedRegressor(learning_rate=0), [["a"]], [1], "learning_rate must be .*, not 0"),
    ],
)
def test_invalid_input_raises_a_specific_error(model, X, y, message):
    with pytest.raises(RrlError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("max_id", [3, 1000])
def test_numbers_that_act_as_ids_need_signatures(max_id):
    rng = np.random.default_rng(0)
    ids, y = [rng.choice(max_id, 3, replace=False) for _ in range(60)], rng.integers(2, size=60)
    X = [
        [f"big({a})", f"big({b})", f"red({a if label else c})"]
        for (a, b, c), label in zip(ids, y, strict=True)
    ]
    with pytest.raises(RrlError, match="big/1 and red/1 share numbers"):
        TreeClassifier().fit(X, y)
    assert TreeClassifier(relations=["big(item)", "red(item)"]).fit(X, y).score(X, y) == 1


def test_quantities_that_coincide_need_no_signatures():
    rolls = np.random.default_rng(0).integers(6, size=(200, 2))
    X, y = [[f"first({a})", f"second({b})"] for a, b in rolls], rolls[:, 0] > 2
    assert TreeClassifier().fit(X, y).score(X, y) == 1
