import json
import os
import subprocess
import sys

import pytest

from popdsl.compiler.cache import Programs

COUNTING = """
import collections, json, popdsl, jax
from tests.support import MASSES, catalog_of, ragged_columns
events = collections.Counter()
jax.monitoring.register_event_listener(lambda event, **_: events.update([event.rpartition("/")[2]]))
model = popdsl.parse(MASSES + "param k ~ Uniform(0, 1); evolution (1 + z)^k")
value = popdsl.loglike(model, catalog_of(*ragged_columns()), {"k": [0.5]}).log_likelihood
print(json.dumps([events["cache_hits"], events["cache_misses"], float(value[0])]))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POPDSL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(cache):
    return sorted(cache.glob("compiled/*/*"))


def counted(**environment):
    done = subprocess.run(
        [sys.executable, "-c", COUNTING], env=os.environ | environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_a_second_process_compiles_nothing(cache):
    hits, misses, value = counted(PYTHONHASHSEED="1")
    assert hits == 0 < misses == len(entries(cache))
    assert counted(PYTHONHASHSEED="2") == [misses, 0, value]


@pytest.mark.slow
def test_another_processor_or_a_cache_of_the_users_own_shares_nothing(cache, tmp_path):
    _, misses, value = counted()
    assert counted(JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own"))[0] == 0
    assert len(entries(cache)) == misses
    assert counted(XLA_FLAGS="--xla_cpu_max_isa=SSE4_2") == [0, misses, pytest.approx(value)]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: b"", lambda data: data[::-1]])
def test_a_damaged_entry_is_missed_and_then_replaced(cache, damage):
    programs = Programs()
    programs.put("key", b"program")
    (entry,) = entries(cache)
    entry.write_bytes(damage(entry.read_bytes()))
    assert programs.get("key") is None
    programs.put("key", b"program")
    assert programs.get("key") == b"program"


def test_what_was_used_last_is_kept_within_the_limit(cache):
    programs = Programs(most_bytes=20_000)
    programs.put("favourite", b"program")
    for number in range(100):
        programs.put(str(number), bytes(1000))
        assert programs.get("favourite")
        assert sum(entry.stat().st_size for entry in entries(cache)) <= 20_000
    assert programs.get("99")


def test_a_cache_that_cannot_be_written_is_harmless(cache):
    cache.write_text("a file, where a folder is wanted")
    Programs().put("key", b"program")
    assert Programs().get("key") is None
