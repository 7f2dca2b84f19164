"""A multiple-choice item's choices, and which of them its gold names.

A gold that could name two different choices is refused, never guessed. No error quotes a cell.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_lowercase

from evalgap.files.cells import Cell, CellError, as_text
from evalgap.files.json import as_list
from evalgap.files.json_fields import as_items, label
from evalgap.files.tables import Row
from evalgap.files.validation import combined_error
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Item

_LETTERED_TEXT = re.compile(r"\(?([A-Za-z]) ?[.):]\s*(.+)", re.DOTALL)
_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")


def read_choices(row: Row, columns: Sequence[str]) -> tuple[list[str], list[str | None]]:
    """The texts, without letters of their own, and the labels by which a gold may name them."""
    cells: list[Cell] = [row.cells.get(name) for name in columns]
    labels: list[Cell] = []
    try:
        if len(cells) == 1 and cells[0] is not None:
            cells = as_list(cells[0])
            if len(cells) == 1 and isinstance(listed := cells[0], dict):
                labels = as_items(listed.get("label")) if "text" in listed else list(listed)
                cells = as_list(listed.get("text", list(listed.values())))
            elif all(isinstance(cell, dict) for cell in cells):
                labels = [cell.get("label") for cell in cells]
                cells = [cell.get("text") for cell in cells]
        texts = [as_text(cell).strip() for cell in cells]
    except CellError as error:
        raise CellError(f"choices {error}") from None
    while texts and not texts[-1]:
        texts.pop()
    if not all(texts) or len(texts) == 1 or len(texts) > len(ascii_lowercase):
        raise CellError('choices must be 2 to 26 texts, none empty, such as ["liver", "spleen"]')
    lettered = [_LETTERED_TEXT.fullmatch(text) for text in texts]
    if texts and [match and match[1].lower() for match in lettered] == list(
        ascii_lowercase[: len(texts)]
    ):
        return [match[2] for match in lettered if match], list(texts)
    return texts, list(map(label, labels[: len(texts)]))


def _by_letter(gold: str, choices: list[str]) -> int | None:
    match = _LETTER.fullmatch(gold)
    return ascii_lowercase.index(match[1].lower()) if match else None


def _by_text(gold: str, choices: list[str]) -> int | None:
    for spell in (str, str.casefold):
        if spell(gold) in (spelled := [spell(choice) for choice in choices]):
            return spelled.index(spell(gold))
    return None


def _counting_from(first: int) -> Callable[[str, list[str]], int | None]:
    def position(gold: str, choices: list[str]) -> int | None:
        match = re.fullmatch(r"([0-9]{1,2})(?:[.,]0+)?", gold)
        return int(match[1]) - first if match else None

    return position


_READINGS = {
    "a letter": _by_letter,
    "a choice's text": _by_text,
    "a position from 0": _counting_from(0),
    "a position from 1": _counting_from(1),
}


def with_choices_as_golds(items: list[Item], first_number: int | None) -> list[Item]:
    """One reading must fit the whole file: in one row, "2" may be a position or a choice.

    Where the columns of choices are numbered, and the golds fit those numbers, they count as those.
    """
    asked = [(at, item.gold, item) for at, item in enumerate(items) if item.choices and item.gold]
    if not asked:
        return items
    picks: dict[str, list[int | None]] = {name: [] for name in _READINGS}
    for _, gold, item in asked:
        choices = [choice.reveal_plaintext() for choice in item.choices]
        for name, reading in _READINGS.items():
            pick = reading(gold.reveal_plaintext(), choices)
            picks[name].append(pick if pick in range(len(choices)) else None)
    if first_number is not None and None not in picks[f"a position from {first_number}"]:
        del picks[f"a position from {1 - first_number}"]
    best = min(picks, key=lambda name: picks[name].count(None))
    if None in picks[best]:
        raise combined_error(
            [
                f"{item.place}: the gold is not {best} among this row's choices. "
                "Give every gold as a letter, or every gold as a choice's text."
                for (*_, item), pick in zip(asked, picks[best], strict=True)
                if pick is None
            ]
        )
    for name, other in picks.items():
        if None not in other and other != picks[best]:
            raise InputError(
                f"{asked[0][2].place}: each gold could be {best} or {name}.\n"
                "Write the golds as letters, or give more of the benchmark and use --limit."
            )
    read = list(items)
    for (at, _, item), pick in zip(asked, picks[best], strict=True):
        read[at] = replace(item, gold=item.choices[pick or 0])
    return read
