"""Rows in aligned columns, a line each however narrow the terminal, so that `grep` works."""

from collections.abc import Sequence

from evalgap.cli.terminal import out


def print_rows(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """None is printed as a dash, and a column of whole numbers is aligned to the right."""
    table = [titles, *([_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    right = [any(isinstance(row[at], int) for row in rows) for at in range(len(titles))]
    lines = (
        "  ".join(
            cell.rjust(width) if number else cell.ljust(width)
            for cell, width, number in zip(row, widths, right, strict=True)
        ).rstrip()
        for row in table
    )
    out.print("\n".join(lines))


def _text(cell: object) -> str:
    """Whoever can push writes the ledger, so its text must not drive the terminal."""
    text = "-" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)
