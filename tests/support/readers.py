"""Files for the readers' tests."""

import io

import pytest
from openpyxl import Workbook

from evalgap.spec.errors import InputError

SECRET = "purple walrus"


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(*sheets, edit=None):
    book = Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet{number + 1}") if number else book.active
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book.active)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def refusal(read, *arguments, **options):
    """The message of the InputError, once nothing in its chain is seen to hold the secret."""
    with pytest.raises(InputError) as caught:
        read(*arguments, **options)
    error = caught.value
    while error:
        assert "walrus" not in f"{error.args}{vars(error)}".lower()
        error = error.__cause__ or error.__context__
    return str(caught.value)
