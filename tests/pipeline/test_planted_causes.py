"""Sealed probes, the `openai` provider, a loopback server, the graders and the model, together."""

import pytest
from support.simulated_server import serve

from evalgap.demo.stockroom import CAUSES, build_workspace, model_options, write_audit
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure

pytestmark = pytest.mark.slow

SEED = 2


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    workspace = build_workspace(tmp_path_factory.mktemp("planted"), SEED)
    with serve(model_options(SEED)) as url:
        folder = write_audit(workspace, "planted", {"provider": "openai", "base_url": url}, SEED)
        draw(folder)
        collect(folder)
    grade(folder)
    measure(folder)
    return fit(folder)


@pytest.mark.parametrize(("workload", "cause"), CAUSES.items())
def test_a_cause_planted_alone_at_30_points_is_found_and_no_other(results, workload, cause):
    accuracy = results.workloads[workload].dimensions["accuracy"]
    assert accuracy.probes == 200
    assert {term.status for term in accuracy.terms.values()} == {"measured"}
    for name, term in accuracy.terms.items():
        expected = pytest.approx(-0.3, abs=0.10) if name == cause else pytest.approx(0, abs=0.07)
        assert term.mean == expected, name
    assert (accuracy.eval_awareness == "supported") == (cause == "residual")
