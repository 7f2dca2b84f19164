"""From one wave to the next: grade what has come back, look, and record what follows.

A stop rests on scores. When they change, because an error was retried or a grade corrected, the
part is looked at again, and may go on under the same draw. So may one whose pool has grown.
"""

import logging
from collections.abc import Mapping, Sequence

import pandas as pd

from evalgap.decisions.corrections import with_corrections
from evalgap.files.records import data_digest
from evalgap.gate.against_earlier import could_be_settled, paired_rules
from evalgap.grading.scoring import score_calls
from evalgap.registry.history import tries_before
from evalgap.registry.progress import waves_of
from evalgap.registry.waves import Looked, later_release
from evalgap.sequential.looks import look
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineScores
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.criteria import Criteria
from evalgap.spec.ladder import PAIR
from evalgap.spec.parts import part_key, workload_of
from evalgap.spec.progress import Progress
from evalgap.spec.scores import INFLATION
from evalgap.spec.sequential import Stop, Waves
from evalgap.systems.own_files import changed_files
from evalgap.verdict.rules import Rules
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.drawn_baseline import as_read, baseline_of_draw
from evalgap.workspace.following import follower
from evalgap.workspace.hashes import scores_hash
from evalgap.workspace.judging import grader_set
from evalgap.workspace.outputs import AuditFiles
from evalgap.workspace.registration import earlier_tries
from evalgap.workspace.resending import resent_calls

log = logging.getLogger(__name__)


class Looks:
    """The looks of one run, which grade each reply once."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._rows: dict[tuple[str, str, str, int], tuple[Reply, dict[str, object]]] = {}

    def look(self, opened: DecryptedDraw, waves: Waves) -> Looked:
        """Needs every reply so far. It goes by the criteria that the draw registered."""
        replies = opened.replies_so_far()
        rests_on = _what_scores_rest_on(opened, waves, replies) if opened.draw.parts else {}
        outdated = {key for key, stop in waves.stops.items() if stop.rests_on != rests_on.get(key)}
        short = {key for key, stop in waves.stops.items() if stop.reason == "pool"}
        reopenable = {key for key in outdated | short if _may_go_on(opened, workload_of(key))}
        due = [*waves.running, *sorted(outdated & reopenable)]
        stops = self._stops(opened, waves, replies, due) if due else {}
        return Looked(stops, reopenable - stops.keys(), rests_on)

    def _stops(
        self, opened: DecryptedDraw, waves: Waves, replies: Mapping[str, Reply], keys: Sequence[str]
    ) -> dict[str, Stop]:
        draw, audit, order = opened.draw, opened.audit, opened.order

        def score(audit: Audit, calls: Sequence[Call]) -> pd.DataFrame:
            return self._score(opened, audit, calls, replies)

        calls = [call for call in opened.calls if call.system == audit.audited[0].label]
        corrections = AuditFiles(opened.folder).corrections
        scores = as_read(with_corrections(score(audit, calls), corrections), opened)
        baseline = None
        if order.baseline:
            baseline = baseline_of_draw(opened, order.baseline.audit, replies, score)
        criteria = Criteria.from_stored(draw.criteria, draw.tolerances)
        earlier = tries_before(opened.registry.events(), draw.id)
        kinds = zip(scores["workload"], scores["expect"], strict=True)
        part_of_row = pd.Series([part_key(draw.parts, *kind) for kind in kinds], index=scores.index)
        stops = {}
        for key in keys:
            workload, bounds = workload_of(key), waves.boundaries[key]
            rules = Rules(
                audit,
                scores[part_of_row == key].assign(**{INFLATION: bounds.inflation}),
                stated=criteria,
                registered=criteria,
                draws={workload: len(earlier_tries(earlier, order, workload)) + 1},
                parts={workload: draw.parts[key]} if draw.parts else {},
            )
            stop = look(rules, workload, bounds, waves.look(key))
            if stop and baseline:
                stop = _with_baseline(stop, opened, rules, baseline, waves, key)
            if stop:
                stops[key] = stop
        return stops

    def _score(
        self,
        opened: DecryptedDraw,
        audit: Audit,
        calls: Sequence[Call],
        replies: Mapping[str, Reply],
    ) -> pd.DataFrame:
        """As `score_calls`, which here gets only the replies that no earlier look has graded."""
        places = {(call.system, call.probe, call.rung, call.repeat): call for call in calls}
        new = [
            call
            for place, call in places.items()
            if place not in self._rows or self._rows[place][0] != replies[call.key]
        ]
        # A rung that copies another's reply is graded as the one that was sent.
        keys = {call.key for call in new}
        new = [call for call in calls if call.key in keys]
        graded = score_calls(audit, opened.probes, new, replies, grader_set(opened, self._progress))
        for row in graded.to_dict("records"):
            place = row["system"], row["probe"], row["rung"], row["repeat"]
            self._rows[place] = replies[places[place].key], {str(k): v for k, v in row.items()}
        numeric = graded.select_dtypes("number").dtypes.to_dict()
        rows = [self._rows[place][1] for place in sorted(places)]
        return pd.DataFrame(rows, columns=graded.columns, dtype=object).astype(numeric)


def _with_baseline(
    stop: Stop,
    opened: DecryptedDraw,
    rules: Rules,
    baseline: BaselineScores,
    waves: Waves,
    key: str,
) -> Stop | None:
    """None while another wave could settle the comparison with the last release."""
    workload, bounds = workload_of(key), waves.boundaries[key]
    paired = paired_rules(rules, baseline, workload)
    if paired is None:
        growth = bounds.looks[-1] / waves.sizes(key)[-1]
        return None if could_be_settled(rules, baseline, workload, growth) else stop
    against_earlier = look(paired, workload, bounds, stop.look)
    if against_earlier is None and (workload in baseline.resent or _has_pairs_left(opened, key)):
        return None
    if stop.reason != "pass" or (against_earlier and against_earlier.reason == "pass"):
        return stop
    return stop.model_copy(
        update={"reason": against_earlier.reason if against_earlier else "futile"}
    )


def _has_pairs_left(opened: DecryptedDraw, key: str) -> bool:
    """Whether a later wave could take more of the earlier draw's probes."""
    chooser, part = opened.vault.chooser(), opened.draw.parts[key]
    waves = list(waves_of(chooser.events, opened.draw.id).values())
    candidates = chooser.candidates(opened.order, part.workload, waves)
    return any(candidate.paired and candidate.expect == part.expect for candidate in candidates)


def _what_scores_rest_on(
    opened: DecryptedDraw, waves: Waves, replies: Mapping[str, Reply]
) -> dict[str, str]:
    """By part, a hash of its replies' states, its corrections and the grading."""
    first = opened.audit.audited[0].label
    facts: dict[str, set[object]] = {key: set() for key in waves.boundaries}
    part_of = {
        name: part_key(facts, probe.workload, probe.expect) for name, probe in opened.probes.items()
    }
    calls = [call for call in opened.calls if call.system == first and call.rung in PAIR]
    for call in (*calls, *resent_calls(opened)):
        if call.key in replies:
            facts[part_of[call.probe]].add((call.key, replies[call.key].status))
    for grade in AuditFiles(opened.folder).corrections:
        if grade.system == first and grade.rung in PAIR and grade.probe in part_of:
            where = grade.probe, grade.rung, grade.repeat, grade.dimension
            facts[part_of[grade.probe]].add((*where, grade.score))
    grading = scores_hash(opened.folder.name, opened.audit)
    return {key: data_digest([grading, *sorted(map(repr, facts[key]))])[:16] for key in facts}


def _may_go_on(opened: DecryptedDraw, workload: str) -> bool:
    """Not once the team has moved on: what answers at the address may be the next release."""
    if not opened.draw.parts or follower(opened.folder):
        return False
    changed, _ = changed_files(opened.audit, opened.order.own_files)
    return not changed and not later_release(opened.registry.events(), opened.draw, workload)
