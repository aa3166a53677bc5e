import json
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import popdsl.compiler.settings  # noqa: F401
from popdsl.files import held
from popdsl.jobs import trees
from popdsl.jobs.checkpoint import Checkpoint


class Pair(NamedTuple):
    first: object
    second: object


def replay(path, keys, fit="a"):
    """The keys that had to be computed, and what was logged. Every answer must be right."""
    computed, lines = [], []
    with held(path) as file:
        checkpoint = Checkpoint(file, lines.append)
        checkpoint.begin({"model": fit})
        for key in keys:

            def compute(key=key):
                computed.append(key)
                return fit, np.full(3, key)

            name, values = checkpoint.remembered("label", key, compute)
            assert (name, list(values)) == (fit, [key] * 3)
    return computed, lines


def test_a_tree_comes_back_as_it_went_in():
    tree = Pair(
        {"b": jnp.ones((2, 0, 3), np.float32), "a": [np.float64(-np.inf), None, 3, True]},
        (np.arange(6).reshape(2, 3).T, np.array([True, False]), jnp.asarray(2, np.uint32)),
    )
    back = trees.from_bytes(trees.to_bytes(tree))
    assert jax.tree.structure(back) == jax.tree.structure(tree)
    assert list(back.first) == ["b", "a"]
    for old, new in zip(jax.tree.leaves(tree), jax.tree.leaves(back), strict=True):
        assert type(old) is type(new)
        np.testing.assert_array_equal(old, new, strict=True)


@pytest.mark.parametrize("outline", [["named", "os", "system", [["plain", "true"]]], ["numpy", "O", [1]]])
def test_a_forged_tree_runs_nothing(outline):
    with pytest.raises((TypeError, ValueError)):
        trees.from_bytes(json.dumps(outline).encode() + b"\n" + bytes(8))


def test_the_hash_overlooks_rounding_and_nothing_more():
    x = np.random.default_rng(0).standard_normal((768, 20))
    moved = x.copy()
    moved[5, 7] *= 1.0001
    assert trees.rough_hash(np.nextafter(x, 0)) == trees.rough_hash(x)
    others = x, moved, x.reshape(20, 768), (x, True), (x, False), (x, 1.0), (x, 1 + 1e-8)
    assert len(set(map(trees.rough_hash, others))) == len(others)


def test_calls_that_the_hash_confuses_get_their_own_answers(tmp_path):
    keys = [1.0, 1 + 1e-15, 1.0]
    assert replay(tmp_path / "file", keys[:2])[0] == keys[:2]
    assert replay(tmp_path / "file", keys)[0] == [1.0]
    assert replay(tmp_path / "file", keys)[0] == []


def test_fits_share_a_file_but_no_answers(tmp_path):
    assert replay(tmp_path / "file", [1, 2], fit="a")[0] == [1, 2]
    assert replay(tmp_path / "file", [1, 2], fit="b")[0] == [1, 2]
    assert replay(tmp_path / "file", [1, 2, 3], fit="a")[0] == [3]


def test_a_cut_or_a_changed_byte_anywhere_costs_only_what_follows(tmp_path):
    path, keys = tmp_path / "file", [1, 2, 3]
    ends = []
    for count in 1, 2, 3:
        replay(path, keys[:count])
        ends.append(path.stat().st_size)
    whole = path.read_bytes()
    for place in range(0, len(whole), 7):
        lost = [key for key, end in zip(keys, ends, strict=True) if end > place]
        path.write_bytes(whole[:place])
        assert replay(path, keys)[0] == lost
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x40]) + whole[place + 1 :])
        computed, (line,) = replay(path, keys)
        assert computed == lost
        assert "damaged" in line
        assert replay(path, keys) == ([], [])
