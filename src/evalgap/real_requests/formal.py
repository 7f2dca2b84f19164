"""A benchmark's wording for real requests, by a model. None is dropped for the lack of one."""

from collections.abc import Sequence

from evalgap.drafting import prompts, screening
from evalgap.drafting.prompts import Ask
from evalgap.spec.probe import Item, Probe
from evalgap.spec.wording import Wording


def with_formal_wordings(probes: Sequence[Probe], ask: Ask) -> list[Probe]:
    """Each probe with a formal eval wording, or as it was if none proved the same task."""
    items = [Item("", 0, probe.production, probe.eval_thread) for probe in probes]
    replies = ask(
        "Writing formal wordings", [prompts.formalising(item) for item in items], ["eval"]
    )
    written: dict[int, Wording] = {}
    for index, reply in enumerate(replies):
        wording = None if prompts.failure(reply) else prompts.tagged(reply, "eval")
        if wording and not screening.changes_a_number(wording, items[index]):
            written[index] = wording
    comparisons = [
        prompts.comparing(items[index], wording, items[index].thread)
        for index, wording in written.items()
    ]
    formal = list(probes)
    for index, reply in zip(written, ask("Checking", comparisons), strict=True):
        if not prompts.failure(reply) and prompts.says_same(reply):
            formal[index] = probes[index].model_copy(update={"eval": written[index]})
    return formal
