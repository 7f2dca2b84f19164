from dataclasses import replace

from support.prompts import casual, formal, prompts
from support.reports import report_data

from evalgap.checks.shift.measure import compare
from evalgap.report.render import render_html
from evalgap.spec.shift import TrafficShift

NOTICE = "The probes are unlike real traffic"


def with_shift(production):
    plain, traffic = report_data(workloads=("billing",), probes=20), prompts(casual(60, 1))
    found = TrafficShift(
        eval=compare(prompts(formal(40)), traffic, 0),
        production=compare(prompts(production), traffic, 0),
    )
    workloads = {"billing": plain.measures.workloads["billing"].model_copy(update={"shift": found})}
    measures = plain.measures.model_copy(update={"workloads": workloads})
    return render_html(replace(plain, measures=measures))


def test_unrealistic_production_probes_get_a_notice_and_unrealistic_eval_probes_do_not():
    realistic = with_shift(casual(40))
    assert "Easily told apart" in realistic and NOTICE not in realistic
    assert NOTICE in with_shift(formal(40, 2)).split("</header>")[0]


def test_too_few_probes_say_what_it_would_take():
    assert "needs 15 distinct prompts a side" in with_shift(casual(5))
