"""`evalgap explain`: which parts of the production request lose the answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evalgap.files.records import write_record
from evalgap.fixes import screening
from evalgap.fixes.experiment import Experiment, Notice
from evalgap.fixes.search import MOST_ROUNDS, Inquiry, inquiries
from evalgap.results.causes import advice_on
from evalgap.spec import formatting
from evalgap.spec.explanation import Culprit, Explanation, Part, Search
from evalgap.spec.progress import Progress
from evalgap.spec.results import Results
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import AuditFolder


@dataclass(frozen=True)
class Explained:
    """What one run of `explain` found."""

    explanation: Explanation
    """Of the workloads that this run searched."""
    calls: int
    """Those that this run made. Replies that were kept from an earlier one are free."""
    prompt_lines: tuple[str, ...]
    """Production's system prompt, as it was audited."""
    words: dict[str, Wording]
    """By tag, the words that were found. Empty unless they were asked for."""
    results: Results | None
    """The audit's, once it is fitted."""

    def advice(self, culprit: Culprit) -> str:
        """What to do about a finding, with AUDIT where the audit's name goes."""
        return advice_on(culprit, self.results) if self.results else culprit.next_step


def explain(
    folder: AuditFolder,
    workload: str | None,
    wording: bool,
    before_sending: Callable[[Notice], None],
    progress: Progress,
) -> Explained:
    """Searches each workload that has a gap, or the one named, and stores what it finds."""
    experiment = Experiment(folder, progress)
    audit, trials = experiment.audit, experiment.trials
    searched = [
        inquiry
        for name in experiment.workloads(workload)
        for inquiry in inquiries(trials, name, asked_for=workload is not None)
    ]
    workloads = sorted({inquiry.verdict.dimension.workload for inquiry in searched})
    if searched:
        experiment.begin("explain", workloads, list(map(_cost, searched)), before_sending)

    explanation = Explanation(draw=experiment.draw.id)
    stored = experiment.files.explanation or explanation
    for inquiry in searched:
        search = inquiry.search()
        explanation, stored = _with(explanation, search), _with(stored, search)
        # Stored one by one, so that an interruption keeps the searches that are done.
        write_record(folder.explanation, stored)

    words = _words(explanation, searched) if wording else {}
    if words:
        experiment.record_words_shown("explain", workloads)
    lines = tuple((audit.harness.production.system_prompt or "").split("\n"))
    results = experiment.files.results if folder.results.exists() else None
    return Explained(explanation, experiment.calls, lines, words, results)


def _cost(inquiry: Inquiry) -> str:
    dimension, repeats = inquiry.verdict.dimension, inquiry.trials.audit.repeats
    measuring = len(inquiry.scores) * repeats
    return (
        f"{dimension.workload}, {formatting.dimension_phrase(dimension.name)}: "
        f"{formatting.count(len(inquiry.parts), 'part')} to try on "
        f"{formatting.count(len(inquiry.flipped), 'flipped probe')}. Screening them usually takes "
        f"about 50 requests, and at most {screening.MOST_TRIALS * MOST_ROUNDS}. Measuring a "
        f"suspect takes up to {measuring:,}, and so does the control."
    )


def _with(explanation: Explanation, search: Search) -> Explanation:
    """In place of any earlier search of the same workload and dimension."""
    place = search.workload, search.dimension
    others = [old for old in explanation.searches if (old.workload, old.dimension) != place]
    searches = sorted([*others, search], key=lambda each: (each.workload, each.dimension))
    return explanation.model_copy(update={"searches": tuple(searches)})


def _words(explanation: Explanation, searched: Sequence[Inquiry]) -> dict[str, Wording]:
    parts: list[Part] = [culprit.part for culprit in explanation.culprits]
    parts += [association.part for association in explanation.associations]
    tags = {part.tag for part in parts}
    return {tag: word for inquiry in searched for tag, word in inquiry.words.items() if tag in tags}
