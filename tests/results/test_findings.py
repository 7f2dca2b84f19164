"""The gate and the warnings are one list, and never disagree on the floor or the headline."""

import json

import pytest
from support.gates import BASE, TODAY, audit, marks, outputs_of, probes

from evalgap.gate.decision import gate_on
from evalgap.results.findings import findings_of
from evalgap.results.limits import limits_of
from evalgap.spec.findings import CURRENT, GAP, MEASURED, QUESTIONS, Finding
from evalgap.spec.results import Results
from evalgap.verdict.rules import Rules


@pytest.mark.parametrize(
    ("right", "chance", "headline", "codes"),
    [
        (54, 0.25, None, {"floor"}),
        (14, 0, 0.08, set()),
        (160, 0, 0.87, set()),
        (120, 0, 0.85, {"headline"}),
    ],
)
def test_the_warnings_and_the_gate_agree_and_the_list_says_it_once(right, chance, headline, codes):
    guessable = BASE.measures.workloads["billing"].model_copy(update={"chance": chance})
    scores = probes(accuracy=[marks(right, 200 - right)] * 2)
    now = audit(headline=headline)
    outputs = outputs_of(scores, now=now, measures={"workloads": {"billing": guessable}})
    rules = Rules.of(scores, 0.95, now, outputs.measures)
    warnings = tuple(limits_of(rules, [], outputs.results.workloads, {}, outputs.measures))
    gate = gate_on(outputs, TODAY)
    assert {check.code for check in gate.having("fail")} == codes
    assert {warning.code.removesuffix("-not-reproduced") for warning in warnings} == codes
    results = outputs.results.model_copy(update={"findings": warnings})
    assert findings_of(results, outputs.measures, gate) == list(gate.checks)
    assert findings_of(results) == list(warnings)


def test_every_check_answers_one_of_the_five_questions():
    scores = probes(accuracy=(marks(200), marks(140, 60)))
    gate = gate_on(outputs_of(scores, now=audit(tolerance=0.05), then=audit()), TODAY)
    assert tuple(answer.question for answer in gate.answers) == QUESTIONS
    assert sum(len(answer.findings) for answer in gate.answers) == len(gate.checks)
    questions = {check.code: check.question for check in gate.checks}
    asked = [questions[code] for code in ("tolerance", "scored", "changed-tolerance")]
    assert asked == [GAP, MEASURED, CURRENT]
    assert [answer.outcome for answer in gate.answers[:2]] == ["fail", "not measured"]


def test_results_keep_their_warnings_with_and_without_stored_findings():
    cut = Finding.caution("truncated", "Replies were cut off.", workload="billing")
    results = BASE.results.model_copy(update={"findings": (cut,)})
    stored = json.loads(results.model_dump_json())
    assert stored["warnings"] == ["billing: Replies were cut off."]
    assert stored["warning_codes"] == ["truncated"]
    assert Results.model_validate(stored) == results
    del stored["findings"]
    assert Results.model_validate(stored) == results
