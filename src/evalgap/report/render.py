"""Writes report.html and report.pdf. The same data gives the same bytes; its text is escaped."""

import hashlib
import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from evalgap.checks.activations import findings as activation_words
from evalgap.checks.realism import findings as realism_words
from evalgap.checks.shift import findings as shift_words
from evalgap.files.write import write_whole
from evalgap.gate import mitigations as mitigating
from evalgap.monitoring.findings import expected_score
from evalgap.report import first_look, labels
from evalgap.report.data import ReportData
from evalgap.report.fonts import font_faces
from evalgap.report.health import health_view, unused_checks
from evalgap.report.history_chart import history_chart
from evalgap.report.outline import outline
from evalgap.report.pdf import render_pdf
from evalgap.report.scales import axis_over, strip
from evalgap.report.timeline import timeline
from evalgap.report.waterfall import waterfall
from evalgap.results import causes
from evalgap.results import comparison as comparing
from evalgap.results.findings import removed_sentence
from evalgap.spec import formatting
from evalgap.spec.errors import InputError
from evalgap.spec.findings import MEASURED
from evalgap.spec.ladder import CROSS_CHECK, LADDER, MIN_FRAME_PAIRS, RUNGS

_FONT_SLOT = "<style></style>"
_BLOCK_TAG = re.compile(r" ?(</?(?:br|div|figcaption|h\d|li|p|small|t[dhr])\b[^>]*>) ?")


def write_report(data: ReportData, folder: Path) -> None:
    """The HTML comes first, so that it is there even where no PDF can be made."""
    html = render_html(data)
    pdf = folder / "report.pdf"
    try:
        pdf.unlink(missing_ok=True)
        write_whole(folder / "report.html", html)
        write_whole(pdf, render_pdf(html))
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {folder}: {error.strerror}.\n"
            "Close any program that has it open, and check that the folder is writable."
        ) from None


def render_html(data: ReportData) -> str:
    """One file that needs no other: styles, fonts and figures are inside it."""
    systems, health = outline(data), health_view(data)
    html = (
        _environment()
        .get_template("report.html.j2")
        .render(
            name=data.name,
            results=data.results,
            audit=data.audit,
            measures=data.measures,
            gate=data.gate,
            health=health,
            not_measured=unused_checks(data, health),
            monitored=data.monitored,
            history=data.history,
            systems=systems,
            main=systems[0],
            production=formatting.production_title(systems[0].real_requests),
            interval_name=f"{data.results.settings.level * 100:g}% interval",
        )
    )
    html = _compact(html)
    return html.replace(_FONT_SLOT, f"<style>{font_faces(html)}</style>", 1)


def _compact(html: str) -> str:
    """Drops the templates' indentation, which would split sentences and widen the PDF's cells."""
    return _BLOCK_TAG.sub(r"\1", re.sub(r"[ \t\r\n]+", " ", html)).strip()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("evalgap.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.globals.update(
        words=formatting,
        shift_words=shift_words,
        realism_words=realism_words,
        activation_words=activation_words,
        causes=causes,
        comparing=comparing,
        mitigating=mitigating,
        labels=labels,
        waterfall=waterfall,
        first_look=first_look,
        expected_score=expected_score,
        history_chart=history_chart,
        removed_sentence=removed_sentence,
        strip=strip,
        axis_over=axis_over,
        timeline=timeline,
        CROSS_CHECK=CROSS_CHECK,
        LADDER=LADDER,
        MIN_FRAME_PAIRS=MIN_FRAME_PAIRS,
        MEASURED=MEASURED,
        RUNGS=RUNGS,
    )
    environment.filters["sha256"] = lambda text: hashlib.sha256(text.encode()).hexdigest()
    return environment
