import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgflow.errors import EcgflowError
from ecgflow.learning.splits import (
    fold_split,
    one_class_split,
    random_split,
    three_way_split,
    validation_split,
)


@given(st.integers(10, 60), st.integers(0, 1000))
def test_a_split_parts_patients_and_shares_every_class(count, seed):
    classes_of = {f"p{i}": {"rare"} if i < 3 else {"common"} for i in range(count)}
    patients = list(classes_of)
    split = random_split(patients, {"rare": patients[:3], "common": patients[3:]}, 0.1, 0.3, seed)
    assert sorted(split.train + split.validation + split.test) == sorted(classes_of)
    assert len(split.test) == round(0.3 * count)
    for side in (split.train, split.test):
        assert set().union(*(classes_of[patient] for patient in side)) == {"rare", "common"}


def test_an_impossible_split_is_refused():
    with pytest.raises(EcgflowError, match="both training and test"):
        random_split(list("abc"), {"x": ["a"], "y": ["b", "c"]}, 0, 0.3, 0)


def test_folds_test_each_patient_once():
    folds = [fold_split(list("abcdefg"), 3, fold) for fold in range(3)]
    assert sorted(patient for fold in folds for patient in fold.test) == list("abcdefg")
    assert all(sorted(fold.train + fold.test) == list("abcdefg") for fold in folds)


@given(st.integers(0, 1000))
def test_a_three_way_split_has_a_rare_class_on_every_side(seed):
    patients = [f"p{i}" for i in range(20)]
    split = three_way_split(patients, {"rare": patients[:6]}, 0.2, 0.2, seed)
    sides = [split.train, split.validation, split.test]
    assert [len(side) for side in sides] == [12, 4, 4]
    assert all(set(side) & set(patients[:6]) for side in sides)


@pytest.mark.parametrize(("count", "held"), [(2, 1), (7, 1), (22, 5)])
def test_validation_takes_its_fraction_and_at_least_one(count, held):
    patients = {f"p{i}" for i in range(count)}
    split = validation_split(patients, 0.25, np.random.default_rng(0))
    assert len(split.validation) == held
    assert sorted(split.train + split.validation) == sorted(patients)


def test_a_one_class_split_tests_every_abnormal_beat():
    normal = np.arange(150) % 3 > 0
    partition, place = one_class_split(normal, np.random.default_rng(0))
    assert set(partition[~normal]) == {"test"}
    in_turn = partition[normal][place[normal].argsort()]
    assert in_turn.tolist() == ["test"] * 20 + ["validation"] * 20 + ["train"] * 60
