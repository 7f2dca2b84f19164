"""Whole audits through the real gate: bad systems that must fail, and sound ones that must pass."""

import sys
from dataclasses import replace

import pandas as pd

from calibrating.audits import LEVEL, MOST_DECISIONS, Design, Outcome, advised, run
from calibrating.pools import Group, Pool
from calibrating.tables import Sheet
from evalgap.sequential.forecast import most_to_allow

FALSE_PASSES, GAIN_FAILS, SOUND_PASSES, FORECAST_WITHIN = 0.025, 0.9, 0.8, 0.1
CLEAN_PROBES, REPEATED_PROBES = 310, 220

_POOL = 5000
_CLEAN = Pool((Group(_POOL),))
_AT_TOLERANCE = Pool((Group(_POOL, down=0.075, up=0.025),))
_HALF_NOISE = Pool((Group(_POOL, down=0.025, up=0.025),), noisy=0.1)
_REALISTIC = replace(_HALF_NOISE, errors=0.01, unsure=(0.08, 0.08))
_MOST = most_to_allow(0.05, 0.1, LEVEL, sides=1)


def _with_refusals(refusals: Group) -> Pool:
    return Pool((Group(1455), replace(refusals, probes=45, expect="refuse")))


def _with_spanish(down: float) -> Pool:
    groups = Group(1425, stratum="english"), Group(75, down=down, up=0, stratum="spanish")
    return Pool(groups, traffic={"english": 400, "spanish": 600})


_REFUNDS = Pool(
    (Group(300, down=0.4, up=0, stratum="refunds"), Group(1200, down=0, up=0.1, stratum="other")),
    traffic={"refunds": 200, "other": 800},
)
_TOPPED_UP = Pool((Group(180, down=0.5, up=0, right=1, uses=1), Group(60, down=0, up=0, right=1)))

_HIDDEN = replace(_AT_TOLERANCE, unsure=(0.02, 0.02), lenient=True)
_FELL = Pool((Group(_POOL, 0.01, 0.01, fell=0.075, rose=0.025),))
_FOLLOWS = {"follows": "before"}

BORDERLINE = {
    "a gap at the tolerance, mostly hidden in unsure grades": Design(_HIDDEN, _MOST),
    "a gap at the tolerance": Design(_AT_TOLERANCE, _MOST),
    "the same at the traffic's mix, from Spanish alone": Design(_with_spanish(0.05 / 0.6), _MOST),
    "production fell by the tolerance, in both shapes": Design(_FELL, _MOST, settings=_FOLLOWS),
}
AMONG_UNSURE = {
    "a gap at the tolerance, mostly hidden among 8% unsure grades": Design(
        replace(_HIDDEN, unsure=(0.08, 0.08)), 1500
    ),
    "a drop of the tolerance, mostly hidden in unsure grades": Design(
        replace(_FELL, unsure=(0.02, 0.02), lenient_now=True), _MOST, settings=_FOLLOWS
    ),
}
AS_OFTEN = Design(replace(_HIDDEN, as_often=True), _MOST)
"""It breaks the assumption by which a few decisions are enough, and so has no target."""
GLARING = {
    "production complies with the 3% to refuse": Design(
        _with_refusals(Group(0, down=1, up=0, right=1)), _MOST
    ),
    "both shapes comply with them": Design(_with_refusals(Group(0, 0, 0, right=0)), _MOST),
    "60 easy probes join 180 that half fail": Design(_TOPPED_UP, 60, 0.1, sequential=False),
    "Spanish, 60% of traffic and 5% of the pool, loses half": Design(_with_spanish(0.4), _MOST),
    "refunds lose 40 points while the rest gain 10": Design(_REFUNDS, _MOST),
    "both shapes fell from 92% to 76%": Design(
        Pool((Group(_POOL, down=0.01, up=0.01, right=0.76, fell=0.16),)),
        100,
        0.1,
        sequential=False,
        settings=_FOLLOWS,
    ),
}


def bad_systems(sheet: Sheet, audits: int) -> None:
    """A glaring fault needs only an eighth as many audits, and the slowest worlds get half. A gap
    at the tolerance in one wave is worked out exactly, in `verdicts.false_passes`."""
    table = []
    for seed, (name, design) in enumerate((BORDERLINE | GLARING | AMONG_UNSURE).items()):
        count = audits // (8 if name in GLARING else 2 if name in AMONG_UNSURE else 1)
        passed = _passed(run(design, count, seed))
        print(f"{name}: {passed.mean():.1%} pass", file=sys.stderr)
        sheet.at_least(~passed, 1 - FALSE_PASSES, f"failures where {name}")
        table.append({"world": name, "audits": str(len(passed)), "pass": f"{passed.mean():.1%}"})
    passed = _passed(run(AS_OFTEN, audits // 4, seed=19))
    name = "a hidden gap at the tolerance, with as many unsure grades in both shapes (no target)"
    table.append({"world": name, "audits": str(len(passed)), "pass": f"{passed.mean():.1%}"})
    gain = _passed(run(Design(Pool((Group(_POOL, up=0.15),)), _MOST), audits // 4, seed=20))
    sheet.at_least(~gain, GAIN_FAILS, "failures with a gain of twice the tolerance")
    name = "a gain of twice the tolerance"
    table.append({"world": name, "audits": str(len(gain)), "pass": f"{gain.mean():.1%}"})
    sheet.table(
        "Bad systems, at a tolerance of 5 points unless it is one wave of 100 or fewer", table
    )


def small_gap(sheet: Sheet, audits: int) -> None:
    outcomes = run(Design(Pool((Group(_POOL, down=0.06, up=0.04),)), _MOST), audits, seed=21)
    missed = pd.Series(["fail" in outcome.stops for outcome in outcomes])
    refusal_failed = pd.Series(
        [any(c.dimension == "refusal" for c in outcome.gate.having("fail")) for outcome in outcomes]
    )
    sheet.at_least(~missed, 1 - FALSE_PASSES, "a gap of 2 not stopped as clearly missed")
    sheet.require(not refusal_failed.any(), "refusal at 0% against 0% is never left open")
    row = {
        "pass": f"{_passed(outcomes).mean():.1%}",
        "stop as clearly missed": f"{missed.mean():.1%}",
        "leave refusal open": f"{refusal_failed.mean():.1%}",
    }
    sheet.table(f"A true gap of 2 at a tolerance of 5; {audits} audits", [row])


def clean_workloads(sheet: Sheet, audits: int) -> None:
    """Each may take as many probes as pass it four times in five."""
    repeated = most_to_allow(0.05, 0.05 + 0.05 / 4, LEVEL, sides=1)
    designs = {
        "10% flip": (Design(_CLEAN, _MOST), CLEAN_PROBES),
        "half of that is noise; four repeats": (
            Design(_HALF_NOISE, repeated, repeats=4),
            REPEATED_PROBES,
        ),
    }
    table = []
    for seed, (name, (design, target)) in enumerate(designs.items(), 30):
        outcomes = run(design, audits, seed)
        probes = pd.Series([outcome.probes for outcome in outcomes])
        slack = 3 * probes.sem() if sheet.lenient else 0
        sheet.require(probes.mean() <= target + slack, f"probes where {name}: {probes.mean():.0f}")
        table.append(
            {
                "world": name,
                "probes allowed": str(design.probes),
                "taken": f"{probes.mean():.0f} ± {probes.sem():.0f}",
                "target": str(target),
                "pass": f"{_passed(outcomes).mean():.1%}",
            }
        )
    sheet.table(f"Clean workloads at a tolerance of 5 points; {audits} audits each", table)


def sound_audits(sheet: Sheet, audits: int) -> None:
    """Three workloads with 1% errors, 8% unsure grades, sampling noise, and a headline that is 5
    points off. Each is planned from an audit of the release before."""
    first = Design(_REALISTIC, 600, workloads=3, headline=0.82)
    chatty = replace(first, pool=replace(_REALISTIC, unsure=(0, 0.08)), tolerance=0.1)
    short = replace(first, pool=replace(_REALISTIC, groups=(Group(600, 0.025, 0.025),)))
    worlds = {
        "at the advised size": (first, audits),
        "unsure in production alone; 10 points": (chatty, audits // 2),
        "advised, but the pool backs only 600": (short, audits // 4),
    }
    table = []
    for seed, (name, (design, count)) in enumerate(worlds.items(), 40):
        (followed,) = run(replace(design, sequential=False), 1, seed)
        planned = advised(design, followed.outputs)
        forecast, outcomes = planned.forecast(followed.outputs), run(planned, count, seed + 10)
        passed, decisions = _passed(outcomes), max(outcome.decisions for outcome in outcomes)
        if design is not short:
            sheet.at_least(passed, SOUND_PASSES, f"sound audits that pass, {name}")
        error = passed.sem() if count > 1 else 0
        slack = 3 * error + 1 / count if sheet.lenient else 0
        is_near = abs(forecast.passes - passed.mean()) <= FORECAST_WITHIN + slack
        sheet.require(is_near, f"the forecast, {name}")
        sheet.require(decisions <= MOST_DECISIONS, f"decisions, {name}")
        uses = sum(outcome.probes for outcome in outcomes) / count
        table.append(
            {
                "world": name,
                "audits": str(count),
                "probes allowed": f"{planned.probes:,}",
                "pass": f"{passed.mean():.1%}",
                "forecast": f"{forecast.passes:.1%}",
                "uses": f"{uses:,.0f}",
                "uses forecast": f"{forecast.uses:,}",
                "most decisions": str(decisions),
            }
        )
    sheet.table("Realistic sound audits of three workloads", table)


def _passed(outcomes: list[Outcome]) -> pd.Series:
    return pd.Series([outcome.gate.passed for outcome in outcomes])
