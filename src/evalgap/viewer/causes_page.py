"""The Causes page: what `explain` found, marked in the prompt and shown in replies."""

from functools import partial

from flask import abort, render_template

from evalgap.fixes.evidence import word_of
from evalgap.fixes.parts import line_numbers
from evalgap.results.causes import advice_on
from evalgap.spec.wording import Wording
from evalgap.viewer.page import Page, Response
from evalgap.viewer.session import Session

_EXAMPLES = 5
"""Shown at first, for each finding."""


def show(session: Session) -> Response:
    viewed = session.viewed
    explanation = viewed.files.explanation
    if explanation is None:
        abort(404, f"No cause was looked for yet.\nRun `evalgap explain {viewed.folder.name}`.")
    evidence = word = None
    if viewed.transcripts:
        evidence, word = viewed.evidence, partial(word_of, viewed.trials)
    results = viewed.outputs.results if viewed.outputs else None
    prompt = viewed.audit.harness.production.system_prompt or ""
    return render_template(
        "causes.html",
        explanation=explanation,
        prompt=[Wording(line) for line in prompt.split("\n")],
        line_numbers=line_numbers,
        advice=lambda culprit: advice_on(culprit, results) if results else culprit.next_step,
        evidence=evidence,
        word=word,
        at_first=_EXAMPLES,
    )


def _offered(session: Session) -> bool:
    return bool(session.shown and session.shown.files.explanation)


PAGE = Page("causes", "/causes", show, title="Causes", offered=_offered)
