"""A loss must not pass because the probes or the grades that would show it were set aside."""

import pytest

from evalgap.pipeline.draw import draw
from evalgap.spec.errors import RuleError


def test_a_stratum_whose_probes_are_used_up_stops_the_draw(team):
    team.add(95, stratum="en")
    team.add(5, 100, stratum="es")
    settings = {"probes": 20, "sequential": False, "strata": ["es"] * 60 + ["en"] * 40}
    for release in ("r1", "r2", "r3"):
        draw(team.write(release, **settings))
    spent = team.uses()
    with pytest.raises(RuleError, match='stratum "es"'):
        draw(team.write("r4", **settings))
    assert team.uses() == spent
    team.add(12, 200, stratum="es")
    assert draw(team.folder("r4")).parts["billing"].shares["es"] > 0.5
