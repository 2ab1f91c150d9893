"""A grouped split has every class on both sides, wherever some split does."""

from itertools import product

import numpy as np
import pytest

import foldwise as fw
from foldwise.folds.inner import inner_splits


def mixed_groups(seed):
    """A few groups, each mostly of one class."""
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 8)
    groups = np.repeat(np.arange(count), rng.integers(3, 9, count))
    usual = rng.permutation(count)[groups] % 4
    y = np.where(rng.random(len(groups)) < 0.85, usual, rng.integers(0, 4, len(groups)))
    return fw.Dataset(rng.normal(size=(len(y), 1)), y, groups=groups, task="classification")


def most_pairs(sample, parts):
    """The most pairs of a part and a class that any assignment of the groups has."""
    holds = np.zeros((sample.groups.max() + 1, sample.classes), int)
    holds[sample.groups, sample.y] = 1
    ways = np.array(list(product(range(parts), repeat=len(holds))))
    return sum(((ways == part) @ holds > 0).sum(1) for part in range(parts)).max()


def pairs(sample, parts):
    groups = [set(sample.groups[rows]) for rows in parts]
    assert all(groups) and sum(map(len, groups)) == len(set(sample.groups))
    return sum(len(set(sample.y[rows])) for rows in parts)


@pytest.mark.parametrize("seed", range(25))
def test_folds_are_as_good_as_the_best_assignment(seed):
    sample = mixed_groups(seed).sample
    folds = [split.held_out for split in fw.folds.vfold(3).draw(sample, seed)]
    inner = [held_out for _, held_out in inner_splits(sample, 3, seed)]
    assert pairs(sample, folds) == pairs(sample, inner) == most_pairs(sample, 3)


@pytest.mark.parametrize("seed", range(25))
def test_training_has_every_class_and_the_test_all_that_can_be_spared(seed):
    data = mixed_groups(seed)
    train, test = data.split(0.2, seed)
    assert set(train.sample.y) == set(data.sample.y)
    assert pairs(data.sample, [train.positions, test.positions]) == most_pairs(data.sample, 2)


@pytest.mark.parametrize("seed", range(10))
def test_a_class_in_two_of_many_groups_is_on_both_sides_at_the_share_asked_for(seed):
    groups = np.arange(400) // 10
    data = fw.Dataset(np.linspace(0, 1, 400)[:, None], groups < 2, groups=groups)
    (split,) = fw.folds.validation(0.2).draw(data.sample, seed)
    for held_out in (split.held_out, data.split(0.2, seed)[1].positions):
        assert (len(held_out), data.sample.y[held_out].sum()) == (80, 10)


def test_one_group_is_too_few():
    data = fw.Dataset(np.linspace(0, 1, 20)[:, None], np.arange(20) % 2, groups=np.zeros(20))
    with pytest.raises(fw.FoldwiseError, match="too few groups"):
        fw.tune("baseline", data)
