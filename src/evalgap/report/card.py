"""The summary for a model card. A row never has a benchmark's score without production's and the
delta, and whatever makes the numbers doubtful comes before them."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalgap.report import labels
from evalgap.report.markdown import escaped, table
from evalgap.results.findings import findings_of
from evalgap.results.headline import failing_strata
from evalgap.spec import formatting
from evalgap.spec.audit import Audit
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.gate import Gate
from evalgap.spec.measures import Measures
from evalgap.spec.results import DimensionResult, Results

_REASONS_SHOWN = 5


@dataclass(frozen=True)
class Row:
    workload: str
    dimension: str
    probes: str
    published: str
    benchmark: str
    production: str
    delta: tuple[str, str]
    """As observed, and its interval."""
    residual: tuple[str, str]
    tolerance: str
    finding: str


@dataclass(frozen=True)
class Card:
    headline: str
    rows: tuple[Row, ...]
    interval_name: str
    real_requests: bool
    doubt: str = ""
    """Why the numbers must not be quoted."""
    source: str = ""
    notes: tuple[str, ...] = ()
    warnings: int = 0
    """How many the report has."""

    @property
    def production_title(self) -> str:
        return formatting.production_title(self.real_requests)


def card_of(
    results: Results,
    audit: Audit | None = None,
    measures: Measures | None = None,
    gate: Gate | None = None,
) -> Card:
    reasons = [
        f"{check.id}: {check.detail}" for check in (gate.unsound if gate else ())[:_REASONS_SHOWN]
    ]
    return Card(
        headline=results.headline,
        rows=tuple(_rows(results, audit)),
        interval_name=f"{results.settings.level * 100:g}% interval",
        real_requests=all(workload.real_requests for workload in results.workloads.values()),
        doubt=" ".join(["Not fit to quote: the audit is not sound.", *reasons]) if reasons else "",
        source=_source(results, audit, measures) if audit and measures else "",
        notes=(*_stops(measures), *(_notes(gate) if gate else ())),
        warnings=sum(not finding.is_check for finding in findings_of(results, measures, gate)),
    )


def _stops(measures: Measures | None) -> list[str]:
    """A short pool is left to the gate's notice."""
    waves = measures.waves if measures else None
    if measures is None or waves is None:
        return []
    return [
        f"{workload}: {sentence}"
        for workload in measures.workloads
        for key, sentence in labels.stops(waves, workload).items()
        if waves.stops[key].reason != "pool"
    ]


def _notes(gate: Gate) -> Iterator[str]:
    yield from (f"{check.id}: {check.detail}" for check in gate.caveats)
    yield from (check.detail for check in gate.notices)


def markdown(card: Card) -> str:
    columns = ["Workload", "Dimension", "Probes", "Published", "Benchmark", card.production_title]
    columns += [f"Delta ({card.interval_name})", "Tolerance"]
    columns += [f"From signs of a test ({card.interval_name})", "Finding"]
    rows = [
        [
            *map(escaped, (row.workload, row.dimension, row.probes, row.published or "none")),
            *(row.benchmark, row.production, _joined(*row.delta), row.tolerance),
            *(_joined(*row.residual), escaped(row.finding)),
        ]
        for row in card.rows
    ]
    tasks = "logged requests" if card.real_requests else "tasks"
    shape = "as users sent them" if card.real_requests else "in a user's; neither is live traffic"
    legend = (
        f"The two scores are of the same {tasks} in the benchmark's shape and {shape}. Delta is "
        "the second minus the first. “From signs of a test” is the part of it that appears when "
        "only those signs are removed."
    )
    blocks = [
        card.doubt and f"> **{escaped(card.doubt)}**",
        escaped(card.headline),
        rows and table(columns, rows),
        f"{escaped(card.source)} {legend}".strip(),
        "\n".join(f"- {escaped(note)}" for note in card.notes),
    ]
    return "\n\n".join(str(block) for block in blocks if block) + "\n"


def _joined(estimate: str, interval: str) -> str:
    return f"{estimate} ({interval})" if interval else estimate


def _source(results: Results, audit: Audit, measures: Measures) -> str:
    system = audit.audited[0]
    probes = formatting.count(
        sum(workload.probes for workload in results.workloads.values()), "probe"
    )
    return (
        f"Audit of {system.label}, version {system.version}, for release {audit.release}: "
        f"{probes} drawn on {measures.drawn_on}, with {results.settings.level * 100:g}% intervals."
    )


def _rows(results: Results, audit: Audit | None) -> Iterator[Row]:
    """Accuracy, and each dimension that has a tolerance or an open gap."""
    published = {}
    if audit:
        published = {load.name: audit.benchmark_of(load).headline for load in audit.workloads}
    for name, workload in results.workloads.items():
        for dimension, result in workload.dimensions.items():
            if dimension != ACCURACY and result.tolerance is None and result.advice is None:
                continue
            headline = published.get(name) if dimension == ACCURACY else None
            delta, unit = result.observed, result.unit
            yield Row(
                workload=name,
                dimension=formatting.dimension_phrase(dimension),
                probes=f"{result.probes:,}",
                published="" if headline is None else formatting.level(headline, "rate"),
                benchmark=formatting.level(result.shapes[0], unit),
                production=formatting.level(result.shapes[1], unit),
                delta=_change(delta.mean, delta.low, delta.high, unit),
                residual=_residual(result),
                tolerance=labels.tolerance(result),
                finding=_finding(dimension, result),
            )


def _finding(dimension: str, result: DimensionResult) -> str:
    direction = labels.DIRECTIONS[result.direction].lower()
    clauses = [": ".join(filter(None, (direction, labels.plain_finding(dimension, result))))]
    if result.basis:
        clauses.append(result.basis.words)
    strata = [name or "unlabelled probes" for name in failing_strata(result)]
    if strata and result.direction in ("within_tolerance", "inconclusive"):
        clauses.append(f"with a gap on {formatting.listed(strata)}")
    return ", ".join(clauses)


def _change(mean: float, low: float, high: float, unit: str) -> tuple[str, str]:
    return formatting.change(mean, unit), formatting.interval(low, high, unit).removesuffix(
        " points"
    )


def _residual(result: DimensionResult) -> tuple[str, str]:
    term = result.terms["residual"]
    if term.status == "not_measured":
        return "not measured", ""
    if result.merged_into("residual") or term.mean is None or term.low is None or term.high is None:
        return "not separated", ""
    if term.status == "none":
        return "not tested", ""
    return _change(term.mean, term.low, term.high, result.unit)
