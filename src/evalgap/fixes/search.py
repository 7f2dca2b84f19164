"""The search for what loses one workload's answers on one dimension.

Flipped probes nominate a part, and never confirm it: they were picked for failing, so any change at
all brings some of them back. A nominee is reported only for its net effect on the whole draw.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from evalgap.fixes import screening
from evalgap.fixes.association import associated
from evalgap.fixes.changes import Change
from evalgap.fixes.parts import change_of, parts_of
from evalgap.fixes.styles import STYLES, users_words
from evalgap.fixes.trials import Comparison, Trials
from evalgap.inference.sample import EVAL, PRODUCTION, Floats
from evalgap.inference.score_test import critical_value, score_test
from evalgap.ladder.seeding import stable_hash
from evalgap.spec.base import Estimate
from evalgap.spec.explanation import Association, Culprit, Part, Search
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.verdict.thresholds import Verdict

MOST_ROUNDS = 3
"""Of screening. Another follows only if a clear gap is left without the nominees so far."""
MOST_WORDS = 5
"""Of the words and styles that go with flips, how many are reported."""


@dataclass(frozen=True)
class Inquiry:
    """Building one sends nothing."""

    trials: Trials
    verdict: Verdict
    """The audit's, on a rate that has a better side."""
    _compared: dict[tuple[frozenset[Part], frozenset[Part]], Comparison] = field(
        default_factory=dict
    )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By probe: its `family`, and `eval` and `production` turned so that 1 is the best."""
        series = self.trials.series_of(self.verdict)
        sample = series.sample
        columns = {
            "eval": self._turned(sample.means[:, EVAL]),
            "production": self._turned(sample.means[:, PRODUCTION]),
            "family": sample.families,
        }
        paired = pd.DataFrame(columns, index=series.probes)[sample.paired]
        return paired[paired.index.isin(self.trials.drawn(self.verdict.dimension.workload))]

    @cached_property
    def flipped(self) -> list[str]:
        """The probes that score worse in production, in a seeded order."""
        worse = set(self.scores.index[self.scores["production"] < self.scores["eval"]])
        return [probe for probe in self._drawn if probe in worse]

    @cached_property
    def parts(self) -> list[Part]:
        """Those that some flipped probe has, and that the endpoint lets us change."""
        requests = [self.trials.call(probe).request for probe in self.flipped]
        return [part for part in parts_of(self.trials.audit, requests) if self._can_change(part)]

    @cached_property
    def words(self) -> dict[str, Wording]:
        """Every word that these probes' users write, by its tag."""
        written = set[str]().union(*(users_words(self.trials.probes[p]) for p in self._drawn))
        return {self.trials.tag("word", word): Wording(word) for word in sorted(written)}

    def change(self, parts: Collection[Part]) -> Change:
        return change_of(parts, self.trials.audit, self.words)

    def search(self) -> Search:
        nominees = self._nominees()
        culprits = [self._confirmed(part) for part in nominees]
        for place, part in enumerate(nominees):
            # Where either of two parts does the harm, taking one out shows nothing.
            others = [other for other in nominees if other != part]
            if others and not culprits[place]:
                culprits[place] = self._confirmed(part, without=others)

        associations: dict[object, Association] = {}
        for association in self._associations():
            part = association.part
            if association.changed and part not in nominees:
                culprits.append(self._confirmed(part))
            if not any(culprit and culprit.part == part for culprit in culprits):
                # Words that always come together are one association.
                alike = part.name, association.probes, association.p_value
                associations.setdefault(alike, association)
        return Search(
            workload=self.verdict.dimension.workload,
            dimension=self.verdict.dimension.name,
            flipped=len(self.flipped),
            parts=len(self.parts),
            culprits=tuple(sorted(filter(None, culprits), key=lambda c: -abs(c.effect.mean))),
            associations=tuple(associations.values()),
        )

    @cached_property
    def _drawn(self) -> list[str]:
        drawn = self.trials.drawn(self.verdict.dimension.workload)
        return [probe for probe in drawn if probe in self.scores.index]

    def _turned(self, scores: Floats) -> Floats:
        return scores if self.verdict.dimension.better == "higher" else 1 - scores

    def _can_change(self, part: Part) -> bool:
        change = self.change([part])
        altered = next((p for p in self.flipped if self.trials.alters(change, p)), None)
        if altered is None:
            return False
        request = self.trials.call(altered, change).request
        return not providers.check(change.endpoint(self.trials.audit), [request])

    def _nominees(self) -> list[Part]:
        nominees: list[Part] = []
        lost = self.flipped
        for number in range(MOST_ROUNDS):
            newcomers = self._screen(lost, nominees, number)
            nominees += newcomers
            lost = self._still_lost(nominees) if newcomers else []
            if not lost:
                break
        return nominees

    def _screen(self, probes: Sequence[str], removed: Sequence[Part], number: int) -> list[Part]:
        """One round, in which the parts that are `removed` stay out of every request."""
        parts = [part for part in self.parts if part not in removed]
        dimension = self.verdict.dimension

        def recovered(first: int, switches: screening.Switches) -> Floats:
            sent = [probes[(first + row) % len(probes)] for row in range(len(switches))]
            changes = [
                self.change([*removed, *(parts[column] for column in np.flatnonzero(row))])
                for row in switches
            ]
            scores = self.trials.scores_once(
                self.verdict,
                list(zip(sent, changes, strict=True)),
                first + number * screening.MOST_TRIALS,
            )
            benchmark, production = self.scores.loc[sent, ["eval", "production"]].to_numpy().T
            regained: Floats = (self._turned(scores) - production) / (benchmark - production)
            return regained.clip(0, 1)

        if not parts:
            return []
        seed = stable_hash(self.trials.audit.seed, dimension.workload, dimension.name, str(number))
        return [parts[column] for column in screening.nominate(len(parts), recovered, seed)]

    def _still_lost(self, nominees: Sequence[Part]) -> list[str]:
        """The flipped probes that fail without the nominees too, if a clear gap is left."""
        series = self._compare([], nominees).series(self.verdict)
        if series is None:
            return []
        after = pd.Series(self._turned(series.sample.means[:, PRODUCTION]), index=series.probes)
        left = (self.scores["eval"] - after).dropna()
        families = self.scores.loc[left.index, "family"].to_numpy()
        gap = score_test(left.to_numpy(), families).interval(critical_value(self.verdict.level))
        return [probe for probe in self.flipped if left.get(probe, 0) > 0] if gap.low > 0 else []

    def _compare(self, before: Sequence[Part], after: Sequence[Part]) -> Comparison:
        sides = frozenset(before), frozenset(after)
        if sides not in self._compared:
            titles = " and ".join(part.title for part in after if part not in before)
            changes = self.change(before), self.change(after)
            label = f"Measuring {titles}"
            self._compared[sides] = self.trials.compare(*changes, self._drawn, label)
        return self._compared[sides]

    def _confirmed(self, part: Part, without: Sequence[Part] = ()) -> Culprit | None:
        measured = self._compare(without, [*without, part]).on(self.verdict)
        if measured is None:
            return None
        change, dimension = measured.gap, self.verdict.dimension
        helps = change.low > 0 if dimension.better == "higher" else change.high < 0
        if not helps:
            return None
        # The frame is put in, and every other part is taken out.
        having = Estimate(mean=-change.mean, low=-change.high, high=-change.low)
        return Culprit(
            workload=dimension.workload,
            dimension=dimension.name,
            part=part,
            effect=change if part.kind == "frame" else having,
            without=tuple(without),
        )

    def _associations(self) -> list[Association]:
        """Among the probes with something to lose. A family counts once, by its first probe."""
        at_risk = self.scores[self.scores["eval"] > 0].drop_duplicates("family")
        probes = [self.trials.probes[name] for name in at_risk.index]
        written = [users_words(probe) for probe in probes]
        features = {
            Part(kind="style", name=name): [style.is_in(probe) for probe in probes]
            for name, style in STYLES.items()
        }
        for tag, word in self.words.items():
            text = word.reveal_plaintext()
            features[Part(kind="words", tag=tag)] = [text in words for words in written]

        parts, table = list(features), np.array(list(features.values()), dtype=bool).T
        losses = (at_risk["eval"] - at_risk["production"]).clip(lower=0).to_numpy()
        ranked = associated(table, losses, self.trials.audit.seed)
        # Of words that always come together, those that can be left out are the ones to try.
        changeable = {column for column, _ in ranked[:40] if self._can_change(parts[column])}
        ranked.sort(key=lambda ranking: (ranking[1], ranking[0] not in changeable))
        return [
            Association(
                workload=self.verdict.dimension.workload,
                dimension=self.verdict.dimension.name,
                part=parts[column],
                probes=int(table[:, column].sum()),
                p_value=p_value,
                changed=column in changeable,
            )
            for column, p_value in ranked[:MOST_WORDS]
        ]


def inquiries(trials: Trials, workload: str, *, asked_for: bool = False) -> list[Inquiry]:
    """One for each gated rate on which production does worse, and is not within tolerance.

    A workload that is `asked_for` by name is searched whatever its verdicts.
    """
    worth_searching = []
    for verdict in trials.gated(workload):
        dimension = verdict.dimension
        if dimension.unit != "rate" or dimension.better is None:
            continue
        is_worse = (verdict.gap.mean < 0) == (
            dimension.better == "higher"
        ) and verdict.gap.mean != 0
        inquiry = Inquiry(trials, verdict)
        if inquiry.flipped and (asked_for or (is_worse and verdict.open_gap)):
            worth_searching.append(inquiry)
    return worth_searching
