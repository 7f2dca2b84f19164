"""The gate's decision under its five questions: in words, as Markdown and as JUnit XML."""

from collections.abc import Iterator
from xml.etree import ElementTree

from evalgap.report.markdown import escaped, printable, table
from evalgap.spec.findings import Finding, tally
from evalgap.spec.gate import Gate, WaiverUse

LONGEST_COMMENT = 60_000

_LONGEST_CELL = 600
_MOST_REGRESSION_ROWS = 50
_STATES = {
    "in force": "In force through {day}.",
    "lapsed": "Lapsed after {day}.",
    "exceeded": "Not in force: the gap is larger than its `up_to`.",
    "not needed": "Not needed: the check does not fail. Its last day is {day}.",
    "not allowed": "Ignored: only a failed result can be waived, and this check is none.",
    "matches no check": "Ignored: no check that was made has this name.",
}


def verdict(gate: Gate) -> str:
    """To follow "The gate"."""
    counts = tally(gate.checks)
    if not gate.passed:
        return f"fails ({counts})"
    return f"passes{f' by waiver through {gate.until}' if gate.until else ''} ({counts})"


def waiver_text(use: WaiverUse) -> str:
    state = _STATES[use.state].format(day=use.waiver.expires)
    if use.waiver.up_to is not None:
        state += f" Up to {use.waiver.up_to:g}."
    return f"{state} Owner: {use.waiver.owner}. Reason: {use.waiver.reason}"


def markdown(gate: Gate, audit: str) -> str:
    """Where it would not fit a comment, each table loses its last rows."""
    most_rows = max(len(gate.checks), len(gate.waivers))
    while True:
        text = "\n\n".join(_blocks(gate, audit, most_rows)) + "\n"
        if len(text) <= LONGEST_COMMENT:
            return text
        most_rows //= 2


def _blocks(gate: Gate, audit: str, most_rows: int) -> Iterator[str]:
    def listed(columns: list[str], rows: list[list[str]]) -> Iterator[str]:
        if rows:
            yield table(columns, rows[:most_rows])
        if rows[most_rows:]:
            yield f"And {len(rows) - most_rows:,} more."

    yield f"## The gate of {_cell(audit)} {verdict(gate)}"
    for answer in gate.answers:
        yield f"**{answer.question}** {answer.reply}."
        raised = [_raised_row(check) for check in answer.raised]
        yield from listed(["Outcome", "Check", "Why", "What to do"], raised)
    waivers = [[_cell(use.waiver.check), _cell(waiver_text(use))] for use in gate.waivers]
    yield from listed(["Waiver of", "State"], waivers)
    passed = [[_cell(check.id), _cell(check.detail)] for check in gate.having("pass")]
    if passed:
        yield "<details><summary>Checks that passed</summary>"
        yield from listed(["Check", "Why"], passed)
        yield "</details>"


def regressions_markdown(checked: Gate, audit: str) -> str:
    rows = [_raised_row(check) for check in checked.checks]
    rows.sort(key=lambda row: row[0] != "**fail**")
    blocks = [
        f"## The regression check of {_cell(audit)} {verdict(checked)}",
        table(["Outcome", "Check", "Why", "What to do"], rows[:_MOST_REGRESSION_ROWS]),
    ]
    if rows[_MOST_REGRESSION_ROWS:]:
        blocks.append(f"And {len(rows) - _MOST_REGRESSION_ROWS:,} more.")
    return "\n\n".join(blocks) + "\n"


def _raised_row(check: Finding) -> list[str]:
    hint = check.hint.replace("`", "")
    return [f"**{check.outcome}**", _cell(check.id), _cell(check.detail), _cell(hint)]


def _cell(text: str) -> str:
    return escaped(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…")


def junit(gate: Gate, audit: str) -> str:
    """A case a check, with its question as the class. A waived one is skipped, and a warning
    passes with its text as output."""
    name = printable(f"evalgap.{audit}")
    counts = {
        "tests": str(len(gate.checks)),
        "failures": str(len(gate.having("fail"))),
        "errors": "0",
    }
    root = ElementTree.Element("testsuites", counts)
    skipped = str(len(gate.having("waived")))
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name, skipped=skipped)
    for answer in gate.answers:
        classname = f"{name}.{answer.question}"
        suite.extend([_case(check, gate, classname) for check in answer.findings])
    ElementTree.indent(root)
    # Character references keep the file valid whatever encoding the shell writes it in.
    body = ElementTree.tostring(root, encoding="us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _case(check: Finding, gate: Gate, classname: str) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=classname, name=printable(check.id))
    waivers = (
        f"Waiver: {waiver_text(use)}" for use in gate.waivers if use.waiver.check == check.id
    )
    text = printable(" ".join([check.detail, check.hint, *waivers]))
    if check.outcome == "fail":
        ElementTree.SubElement(case, "failure", message=printable(check.detail)).text = text
    elif check.outcome == "waived":
        ElementTree.SubElement(case, "skipped", message=text)
    else:
        opening = "Warning: " if check.outcome == "warn" else ""
        ElementTree.SubElement(case, "system-out").text = opening + text
    return case
