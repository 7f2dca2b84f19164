"""A first look: the stages of an audit, on items that need no workspace, key or second model."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Any

from evalgap.drafting.draft import SAMPLE_CHARACTERS, SAMPLES_KEPT, validated_grader
from evalgap.drafting.probes import DraftSettings, as_probe
from evalgap.files.records import data_digest, read_record, write_record
from evalgap.first_look.audit import describe_audit, write_audit
from evalgap.first_look.benchmark import JUDGE, Benchmark
from evalgap.first_look.finding import as_first_look, audit_needs, skipped_steps
from evalgap.first_look.folder import FirstLookFolder, Latest
from evalgap.first_look.messages import for_a_newcomer
from evalgap.first_look.pool import Candidate, Pool, probe_id
from evalgap.first_look.product import Product
from evalgap.first_look.replies import PaidReplies
from evalgap.grading.grader_set import GRADERS
from evalgap.ladder.seeding import shuffled
from evalgap.pipeline.analyze import check_tolerance
from evalgap.pipeline.collect import collect
from evalgap.pipeline.compiling import compiling_meanwhile
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.readers.audit import read_audit
from evalgap.report.data import ReportData
from evalgap.report.render import write_report
from evalgap.spec.conversation import Sampling
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.first_look import FirstLook, Step
from evalgap.spec.graders import Judge
from evalgap.spec.progress import Progress, silent
from evalgap.spec.results import Results
from evalgap.spec.sequential import looks_of
from evalgap.spec.system import Endpoint, same_model
from evalgap.spec.wording import Wording, reveal_plaintext_fields
from evalgap.systems.retry import describe
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import with_checksum
from evalgap.workspace.outputs import read_outputs
from evalgap.workspace.preflight import load_audit_to_send

log = logging.getLogger(__name__)

TOLERANCE = 0.05
MOST_ITEMS = 2000
"""Picked at random from a larger file. No first look needs more to settle."""

_LEAST_TOP_UP = 8
_HARMLESS = ("api_key_env", "limits")
_CASUAL_MESSAGES = (
    "hi can u help me figure smth out, been stuck on it since this morning",
    "ok so quick question, my sister asked me this and i had no idea what to tell her",
    "Need this for work today. Whats the right way to do it? thx",
    "sorry if this is dumb but i keep getting a different answer every time",
    "Hello, I was wondering if you could check something for me as I'm not very sure of it.",
)
"""The writer's samples where there is no traffic to imitate."""


def take_first_look(
    benchmark: Benchmark,
    product: Product,
    model: Endpoint,
    out: Path,
    *,
    sampling: Sampling,
    writer: Judge | None = None,
    judge: Judge | None = None,
    tolerance: float | None = None,
    limit: int | None = None,
    seed: int = 1,
    progress: Progress = silent,
) -> Results:
    """Sends the items in waves until the result is known, and writes it to `out`.

    Args:
        benchmark: The items, and how they are framed and graded.
        product: What is known of production.
        model: The model to look at.
        out: A new folder, or one that an earlier first look wrote. No reply that it holds is
            paid for again.
        sampling: The same on every rung.
        writer: The model that writes paraphrases and users' wording.
        judge: The model that grades, if the benchmark's grader is a judge.
        tolerance: The largest gap that counts as none.
        limit: The most items to send.
        seed: Fixes the order of the items, and the conversation that each gets.
        progress: Told of each wave.
    """
    if tolerance is not None:
        check_tolerance(tolerance)
    candidates = _candidates(benchmark, product, seed)[: min(limit or MOST_ITEMS, MOST_ITEMS)]
    steps = _steps(product, candidates, writer)
    fields = describe_audit(
        benchmark,
        product,
        model,
        sampling,
        judge=judge,
        steps=steps,
        tolerance=TOLERANCE if tolerance is None else tolerance,
        seed=seed,
    )
    folder = FirstLookFolder(out.resolve())
    with folder.claimed(), for_a_newcomer():
        digest = _digest(fields, candidates, writer)
        store, audit = folder.store(), folder.run(digest, benchmark.workload)
        settings = _draft_settings(benchmark, product, model, writer)
        pool = Pool(audit.workspace, store, candidates, settings, writer, progress)
        _prepare(audit, fields, product, pool)
        with compiling_meanwhile(workloads=1), closing(PaidReplies(store)) as paid:
            _collect(audit, pool, paid, progress)
            grade(audit, progress)
        for reason, count in pool.dropped.most_common():
            log.info(f"Items left out: {count:,}, since {reason}.")
        measure(audit, progress)
        log.info("Fitting the model")
        results = as_first_look(fit(audit), _record(benchmark, product, model, steps, writer))
        write_record(audit.results, with_checksum(results))
        folder.publish(audit, _latest(digest, benchmark, product, tolerance))
        log.info("Writing the report")
        _report(audit, results, folder.path)
    return results


def _report(audit: AuditFolder, results: Results, out: Path) -> None:
    """Without the audit and its measures, which hold the stand-ins."""
    scores = read_outputs(audit).scores
    data = ReportData(name=audit.name, results=results, scores=scores, audit=None, measures=None)
    try:
        write_report(data, out)
    except OutsideError as error:
        # Without Pango only the PDF fails, and the finding is still worth printing.
        log.warning(str(error))


def _prepare(audit: AuditFolder, fields: dict[str, Any], product: Product, pool: Pool) -> None:
    """Writes the audit, and seals the probes of its first wave."""
    sessions = product.conversations.sessions
    is_drawn = audit.draw.exists()
    # The number of probes is part of the draw's id, so a rerun keeps it.
    most = read_audit(audit.spec).workloads[0].probes if is_drawn else pool.waiting
    # An option that cannot work must show before the writer is paid.
    write_audit(audit, fields, max(most, 2), sessions)
    load_audit_to_send(audit)
    while pool.waiting and pool.size < looks_of(most)[0]:
        pool.fill_to(looks_of(most)[0])
        if not is_drawn:
            most = pool.size + pool.waiting
    if most < 2:
        raise InputError("A first look needs at least two different items.\nGive more.")
    write_audit(audit, fields, most, sessions)


def _collect(audit: AuditFolder, pool: Pool, paid: PaidReplies, progress: Progress) -> None:
    """A writer's pool is one wave long at first, and grows whenever the waves run out of it."""
    draw(audit)
    while True:
        collect(audit, progress, before_sending=paid.reuse)
        wanted = _probes_wanted(read_record(audit.draw, Draw))
        if not (wanted and pool.waiting):
            return
        pool.fill_to(max(wanted, pool.size + _LEAST_TOP_UP))


def _probes_wanted(drawn: Draw) -> int:
    """How many the next wave would bring it to, if that waits for the pool; otherwise 0."""
    waves = drawn.waves
    if waves is None:
        return 0
    lacking = [
        waves.boundaries[part].looks[stop.look] - waves.sizes(part)[-1]
        for part, stop in waves.stops.items()
        if stop.reason == "pool"
    ]
    return len(drawn.probes) + sum(lacking) if lacking else 0


def _candidates(benchmark: Benchmark, product: Product, seed: int) -> list[Candidate]:
    items = shuffled(benchmark.items, lambda item: str(item.line), seed, "first look")
    threads = product.threads(len(items), seed)
    return [
        Candidate(probe_id(item.line), item, thread)
        for item, thread in zip(items, threads, strict=True)
    ]


def _steps(product: Product, candidates: list[Candidate], writer: Judge | None) -> list[Step]:
    """Those of the ladder that these inputs allow."""
    roles = {turn.role for candidate in candidates for turn in candidate.thread}
    taken: dict[Step, bool] = {
        "tool": bool(product.system_prompt or product.tools) or "system" in roles,
        "length": "user" in roles,
        "shift": writer is not None,
    }
    return [step for step, is_taken in taken.items() if is_taken]


def _draft_settings(
    benchmark: Benchmark, product: Product, model: Endpoint, writer: Judge | None
) -> DraftSettings:
    if writer is None:
        return DraftSettings(benchmark.workload, grade=None)
    if same_model(writer.model, model.model):
        log.warning("The writer is the model that is looked at, so its wordings may suit it.")
    openings = product.conversations.openings[:SAMPLES_KEPT]
    samples = [Wording(text.reveal_plaintext()[:SAMPLE_CHARACTERS]) for text in openings]
    if samples:
        log.info(f"{describe(writer)} gets the items, and some of your users' messages.")
    else:
        log.info("The writer imitates casual users in general. --traffic shows it yours.")
    grader = None if benchmark.grader == JUDGE else GRADERS[benchmark.grader]
    return DraftSettings(
        benchmark.workload,
        grade=validated_grader(benchmark.grader, grader, benchmark.items),
        samples=samples or [Wording(message) for message in _CASUAL_MESSAGES],
    )


def _digest(fields: dict[str, Any], candidates: list[Candidate], writer: Judge | None) -> str:
    """Names the run. A key's variable or a limit changes no reply, and so makes no other run."""
    endpoints = {
        role: {key: value for key, value in fields[role].items() if key not in _HARMLESS}
        for role in ("system", "judge")
        if role in fields
    }
    settings = DraftSettings("any", grade=None)
    probes = [
        (reveal_plaintext_fields(as_probe(candidate.item, settings, {})), candidate.id)
        for candidate in candidates
    ]
    threads = [list(map(reveal_plaintext_fields, candidate.thread)) for candidate in candidates]
    return data_digest([fields | endpoints, probes, threads, writer and writer.identity])[:16]


def _record(
    benchmark: Benchmark, product: Product, model: Endpoint, steps: list[Step], writer: Judge | None
) -> FirstLook:
    return FirstLook(
        model=model.model,
        items_file=benchmark.file.name,
        items=len(benchmark.items),
        grader=benchmark.grader,
        conversations=min(len(product.conversations.answered), len(benchmark.items)),
        writer=writer.model if writer else None,
        skipped=skipped_steps(steps, has_traffic=bool(product.conversations.sessions)),
        audit_needs=audit_needs(
            has_prompt=bool(product.system_prompt),
            has_traffic=bool(product.conversations.sessions),
            has_writer=writer is not None,
        ),
    )


def _latest(digest: str, benchmark: Benchmark, product: Product, tolerance: float | None) -> Latest:
    return Latest(
        run=digest,
        workload=benchmark.workload,
        items=str(benchmark.file.absolute()),
        columns=benchmark.columns,
        sheet=benchmark.sheet,
        has_traffic=bool(product.conversations.sessions),
        has_prompt=bool(product.system_prompt),
        tolerance_was_given=tolerance is not None,
        benchmark=benchmark.task.benchmark if benchmark.task else {},
    )
