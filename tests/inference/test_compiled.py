import shutil
import sys

import numpy as np
import platformdirs
import pytest
from support.worlds import ladder, sample_of

from evalgap.inference import compiled, model
from evalgap.inference.terms import summarize_likelihood
from evalgap.spec.params import FitSettings


class CompilingError(Exception):
    pass


def fresh_draws():
    model._compiled.cache_clear()
    evidence = summarize_likelihood(sample_of(ladder(np.random.default_rng(0), 50)))
    return model.fit([evidence], FitSettings(draws=100, tune=100, chains=2)).terms


@pytest.fixture(scope="module")
def first_draws():
    return fresh_draws()


@pytest.fixture
def kept(first_draws, tmp_path, monkeypatch):
    """A copy of the folder of compiled models, on a machine that can no longer compile."""

    def refuse(build):
        raise CompilingError

    shutil.copytree(platformdirs.user_cache_path("evalgap") / "compiled", tmp_path / "compiled")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(compiled, "_compile", refuse)
    return tmp_path / "compiled"


def test_a_kept_model_gives_the_same_draws_without_compiling(kept, first_draws):
    np.testing.assert_array_equal(fresh_draws(), first_draws)


@pytest.mark.skipif(sys.platform == "win32", reason="has no such modes")
@pytest.mark.parametrize("pattern", ["compiled", "compiled/*"])
def test_nothing_is_loaded_that_others_could_have_written(kept, pattern):
    for path in kept.parent.glob(pattern):
        path.chmod(0o770)
    with pytest.raises(CompilingError):
        fresh_draws()


def test_a_damaged_model_is_compiled_again(kept):
    for path in kept.iterdir():
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(CompilingError):
        fresh_draws()


def test_an_upgraded_library_has_the_model_compiled_again(kept, monkeypatch):
    monkeypatch.setattr(compiled, "version", lambda name: "99")
    with pytest.raises(CompilingError):
        fresh_draws()


@pytest.mark.parametrize("internal", ["_code_generator", "_load"])
def test_a_model_is_compiled_afresh_when_numbas_internals_change(kept, monkeypatch, internal):
    def gone(*arguments):
        raise AttributeError

    fresh = object()  # It has none of the private fields that keeping it would need.
    monkeypatch.setattr(compiled, internal, gone)
    monkeypatch.setattr(compiled, "_compile", lambda build: fresh)
    model._compiled.cache_clear()
    assert model._compiled(4) is fresh
    model._compiled.cache_clear()
