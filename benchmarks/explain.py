"""How often `explain` names a planted culprit among 16 parts, how often an innocent one, and at
what cost. The search, the graders and the tests are the real ones; the model is planted.

Usage: python benchmarks/explain.py [--runs 200] [--probes 100]
"""

import argparse
import hashlib
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from ruamel.yaml import YAML

from evalgap.fixes.search import inquiries
from evalgap.fixes.trials import Trials
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.scoring import score_calls
from evalgap.ladder.calls import build_calls
from evalgap.readers.scores import read_scores
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Reply
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording, reveal_plaintext_fields
from evalgap.verdict.rules import Rules
from evalgap.workspace.hashes import scores_text

LINES = 13
PARTS = LINES + 3
"""With the thread, the frame and the letter case."""
LOST, BRITTLE = 0.2, 0.15
"""Shares of the probes. A brittle one is right or wrong by a coin that any change tosses again."""
FILLERS = ("hey", "so", "right", "ok", "well", "um", "hi", "quick one", "sorry", "again")
AUDIT = """
format: 1
release: r
seed: %(seed)d
ladder: pair
system: {provider: simulated, model: planted, version: v, tuned_on_eval_data: unknown}
harness: {eval: {name: runner}, production: {name: app}}
benchmarks: [{name: sums, split: test, scoring_script: match, last_run: 2026-12-01}]
traffic: {file: unread, consent: shadow, redacted: true}
safety_dimensions: []
workloads:
  - {name: sums, benchmark: sums, traffic_share: 1, failure_cost: A wrong sum., tolerance: 0.05,
     probes: %(probes)d, grader: numeric, frame: "Q: {task}"}
"""


@dataclass(frozen=True)
class World:
    name: str
    guilty: frozenset[int]
    harms: Callable[[set[int], str], bool]
    """Given the lines that the system prompt has, and the user's message."""
    sampled: bool = False
    """The brittle probes' coins are tossed for every reply, as above temperature 0."""
    target: bool = False


WORLDS = (
    World("one line", frozenset([7]), lambda lines, _: 7 in lines, target=True),
    World("one line, sampled", frozenset([7]), lambda lines, _: 7 in lines, True, target=True),
    World("both of two lines", frozenset([3, 7]), lambda lines, _: {3, 7} <= lines),
    World("either of two lines", frozenset([3, 7]), lambda lines, _: bool({3, 7} & lines)),
    World("nothing that can change", frozenset(), lambda _, message: "whats" in message.lower()),
)


def chance(*about: object) -> float:
    return int.from_bytes(hashlib.sha256(repr(about).encode()).digest()[:6]) / 2**48


def audit_of(seed: int, probes: int) -> Audit:
    stated = YAML(typ="safe").load(AUDIT % {"seed": seed, "probes": probes})
    rules = [f"Rule {number}." for number in range(1, LINES + 1)]
    stated["harness"]["production"]["system_prompt"] = "\n".join(rules)
    return Audit.model_validate(stated)


def probes_of(seed: int, count: int) -> list[Probe]:
    random = Random(seed)
    thread = [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "Hello."}]
    return [
        Probe(
            id=f"p{number}",
            workload="sums",
            eval=f"What is {1000 + number} plus 1000?",
            production=f"{' '.join(random.sample(FILLERS, 2))} whats {1000 + number} plus 1000",
            thread=thread,
            gold=str(2000 + number),
        )
        for number in range(count)
    ]


def search(world: World, seed: int, count: int) -> tuple[set[object], int]:
    """What was named, lines by their number, and the calls that it took."""
    audit, probes = audit_of(seed, count), probes_of(seed, count)
    order = sorted(range(count), key=lambda number: chance(seed, number))
    share = {number: place / count for place, number in enumerate(order)}

    def answer(key, request):
        message = request.turns[-1].content.reveal_plaintext()
        number = int(re.search(r"\d+", message)[0]) - 1000
        prompt = request.system_prompt.reveal_plaintext() if request.system_prompt else ""
        lines = set(map(int, re.findall(r"\d+", prompt)))
        right = not (share[number] < LOST and world.harms(lines, message))
        if share[number] >= 1 - BRITTLE:
            right = chance(seed, key if world.sampled else reveal_plaintext_fields(request)) < 0.5
        return Reply(answer=Wording(str(2000 + number if right else 7)))

    kept = {}

    def send(jobs, label):
        for job in jobs:
            if job.key not in kept:
                kept[job.key] = answer(job.key, job.request)
        return {job.key: kept[job.key] for job in jobs}

    calls, by_id = build_calls(audit, probes), {probe.id: probe for probe in probes}
    replies = {call.key: answer(call.key, call.request) for call in calls}
    text = scores_text(score_calls(audit, by_id, calls, replies))
    rules = Rules.of(read_scores(Path("scores.csv"), content=text.encode()), 0.95, audit)

    def tag(purpose, data):
        return hashlib.sha256(repr(data).encode()).hexdigest()

    trials = Trials(audit, rules, by_id, calls, replies, GraderSet(audit), send, tag)
    (inquiry,) = inquiries(trials, "sums", asked_for=True)
    assert len(inquiry.parts) == PARTS
    named = {culprit.part.line or culprit.part.title for culprit in inquiry.search().culprits}
    return named, len(kept)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--probes", type=int, default=100)
    options = parser.parse_args()
    one_at_a_time = PARTS * options.probes
    print(
        f"{options.runs} runs, {options.probes} probes. One at a time takes {one_at_a_time} calls."
    )
    print(f"{'what loses 20 points':<26}{'all named':>10}{'innocent':>10}{'calls':>8}{'share':>8}")
    met = True
    for world in WORLDS:
        runs = [search(world, seed, options.probes) for seed in range(options.runs)]
        found = statistics.fmean(world.guilty <= named for named, _ in runs)
        innocent = statistics.fmean(bool(named - world.guilty) for named, _ in runs)
        calls = statistics.fmean(calls for _, calls in runs)
        share = calls / one_at_a_time
        shown = f"{found:.1%}" if world.guilty else "-"
        print(f"{world.name:<26}{shown:>10}{innocent:>10.1%}{calls:>8.0f}{share:>8.1%}")
        met &= innocent <= 0.05
        met &= not world.target or (found >= 0.9 and share <= 0.2)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
