import bz2
import gzip
import html
import io
import json
import lzma
import random
import tarfile
import textwrap
import zipfile
from urllib.parse import quote

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from evalgap.files.zstd import zstd
from evalgap.registry.leaks import index as leak_index
from evalgap.registry.leaks.index import LeakIndex, Secret
from evalgap.registry.leaks.scan import Match, scan
from evalgap.registry.leaks.search import Search
from evalgap.spec.wording import Wording

LONG = (
    'The ferry "Sólveig" leaves at 7:15 & carries <40 cars.\nIf the harbour master doesn\'t '
    "open the second ramp, how many crossings clear a queue of 130?"
)
STOCK = "Answer the following question carefully, and show each step of your working."
TEXTS = {
    "long": LONG,
    "short": "Capital of Tuvalu?",
    "sum": "17 * 23 = ?",
    "chinese": "图瓦卢的首都是哪里？",
    "rare": "𠮷野家の牛丼は一杯いくらですか",
    "thai": "เมืองหลวงของตูวาลูคืออะไร",
    "russian": "Сколько паромов уходит из гавани утром?",
    "latex": r"Simplify $\frac{a}{b} \times \beta$ in C:\new\table",
    **{
        f"bill-{n}": f"Two invoices are for {1000 + n} and {2000 + n} EUR. Their total? {STOCK}"
        for n in range(8)
    },
    **{f"count-{n}": f"How many legs do the spiders have if there are {n}" for n in range(10, 18)},
}


def index_of(texts, public=()):
    secrets = [Secret(name, "task", Wording(text)) for name, text in texts.items()]
    return LeakIndex([*secrets, *(Secret(None, "task", Wording(text)) for text in public)])


@pytest.fixture(scope="module")
def index():
    return index_of(TEXTS)


def owners(index, text):
    return {match.owner for match in scan(index, [text])}


def wrapped(prefix):
    return lambda text: textwrap.indent(textwrap.fill(text, 13), prefix).lstrip()


DISGUISES = {
    "capitals": lambda text: (
        text.upper()
        .replace(r"\FRAC", r"\frac")
        .replace(r"\TIMES", r"\times")
        .replace(r"\BETA", r"\beta")
        .replace(r"\NEW\TABLE", r"\new\table")
    ),
    "spacing": lambda text: text.replace(" ", " \t\u00a0\u200b"),
    "quotes": lambda text: text.replace('"', "“").replace("'", "’"),
    "csv": lambda text: '"' + text.replace('"', '""') + '"',
    "markdown": wrapped("> "),
    "comment": wrapped("  // "),
    "json": json.dumps,
    "nested json": lambda text: json.dumps(json.dumps(json.dumps({"q": text}))),
    "html": lambda text: html.escape(html.escape(text)),
    "numbered entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "html in json": lambda text: json.dumps(html.escape(text)).replace("&", r"\u0026"),
    "tags": lambda text: '<span class="w">'.join(map(html.escape, text.split(" "))),
    "attribute": lambda text: f'<img alt="{html.escape(text)}">',
    "python": ascii,
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_copy_is_found_whole_on_its_line(index, disguise):
    for name, text in TEXTS.items():
        if (name, disguise) in {("sum", "tags"), ("latex", "markdown"), ("latex", "comment")}:
            continue
        found = scan(index, [f"A title\n\nSeen: {DISGUISES[disguise](text)}\nThe end.\n"])
        assert found == [Match(3, name, True)], name


def test_a_link_and_numbered_lines_are_read_through(index):
    assert owners(index, f"/search?q={quote(LONG)}") == {"long"}
    lines = textwrap.wrap(LONG, 18)
    assert owners(index, "".join(f"\n{n}\t{line}" for n, line in enumerate(lines))) == {"long"}


@pytest.mark.parametrize(
    "part", [LONG[:75], LONG[60:], LONG[20:110], LONG.replace("second", "other")]
)
def test_a_part_is_found(index, part):
    assert scan(index, [f"One\ntwo {part} three"])[0] == Match(2, "long", False)


def test_a_templated_probe_is_known_by_its_numbers():
    texts = {f"b{n}": f"Two bills come to {n}10 and {n}20 EUR. What is due?" for n in range(1, 9)}
    found = scan(index_of(texts), ["two bills come to 310 and 320 EUR, we were told"])
    assert found == [Match(1, "b3", False)]


@pytest.mark.parametrize(
    "text",
    [
        STOCK,
        f"Two invoices are for 1001 and 2002 EUR. Their total? {STOCK}",
        "How many legs do the spiders have if there are 125",
        "If the harbour master doesn't\n" * 20,
        "the capital of Tuvaluans",
        "17,23\n1723\n17 + 23\n117 * 23",
        "",
    ],
)
def test_stock_phrases_and_near_misses_are_no_finding(index, text):
    assert owners(index, text) == set()


def test_what_an_example_publishes_is_no_finding():
    index = index_of({"a": f"{STOCK} Name a fjord."}, public=[f"{STOCK} Name a lake."])
    assert owners(index, f"{STOCK} Name a lake.") == set()
    assert owners(index, f"{STOCK} Name a fjord.") == {"a"}


def test_a_whole_copy_does_not_accuse_its_sibling():
    index = index_of({"a": f"{LONG} Give hours.", "b": f"{LONG} Give minutes."})
    assert owners(index, f"{LONG} Give hours.") == {"a"}


def test_a_task_that_is_too_short_is_owned_up_to():
    assert index_of({"tiny": "Why?", "fine": "Define free energy."}).too_short == {"tiny"}


@given(st.integers(1, 400))
def test_where_the_pieces_end_changes_nothing(index, size):
    filler = "Nothing of note stands here.\n" * 20
    text = f"{filler}{json.dumps(LONG)}\n{filler}{json.dumps(TEXTS['chinese'])}\n{filler}"
    pieces = [text[at : at + size + 20] for at in range(0, len(text), size + 20)]
    assert scan(index, pieces) == [Match(21, "long", True), Match(42, "chinese", True)]


def test_a_thinned_index_still_finds_parts(monkeypatch):
    monkeypatch.setattr(leak_index, "_MOST_WINDOWS", 2000)
    rng = random.Random(1)
    texts = {f"p{n}": "".join(rng.choices("abcdefghijklmnop ", k=160)) for n in range(50)}
    index = index_of(texts)
    assert index.thinning == 4
    assert all(owners(index, text[30:120]) == {name} for name, text in texts.items())


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("rows.zip")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(text):
    book = openpyxl.Workbook()
    book.active.append(["question", text])
    return saved(book.save)


def pdf(text):
    figure = Figure()
    figure.text(0, 0.5, text, size=4)
    return saved(lambda buffer: figure.savefig(buffer, format="pdf"))


def docx(text):
    runs = (html.escape(text[at : at + 7]) for at in range(0, len(text), 7))
    return zipped("word/document.xml", "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs))


FORMS = {
    **{
        name: lambda text, name=name: text.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
    "zip in tar.gz": lambda text: tarred(zipped("a.txt", text)),
    "xlsx": workbook,
    "docx": docx,
    "pdf": pdf,
    "parquet": lambda text: saved(
        lambda buffer: pyarrow.parquet.write_table(pyarrow.table({"q": [[text]]}), buffer)
    ),
}


def searched(index, content, name="file"):
    search = Search(index)
    search.stream(name, io.BytesIO(content))
    return search


@pytest.mark.parametrize("form", FORMS)
def test_text_is_found_in_any_encoding_or_container(index, form):
    search = searched(index, FORMS[form](LONG))
    assert [(leak.match.owner, leak.match.whole) for leak in search.leaks] == [("long", True)]
    assert search.gaps == []


@pytest.mark.parametrize("before", [0, 50_000])
def test_a_cut_off_archive_is_read_as_far_as_it_goes_and_named(index, before):
    rest = random.Random(1).randbytes(20_000).hex()
    search = searched(index, gzip.compress(f"{'. ' * before}{LONG} {rest}".encode())[:-2000])
    assert [leak.match.owner for leak in search.leaks] == ["long"]
    assert [gap.kind for gap in search.gaps] == ["unread"]


def test_endless_packing_is_given_up_and_named(index):
    content = LONG.encode()
    for _ in range(9):
        content = gzip.compress(content)
    assert "levels deep" in searched(index, content).gaps[0].why


def test_a_name_never_brings_wording_or_control_codes_to_the_output(index):
    search = searched(index, zipped("Capital of Tuvalu.txt", LONG), "::a\x1b\n.zip")
    assert search.leaks[0].place == "./::a??.zip/<wording>"


@pytest.mark.parametrize(
    "phrase",
    ["thank you", "Thanks so much for your help!", "Vielen Dank für die Hilfe", "release notes"],
)
def test_a_phrase_that_anybody_writes_is_no_leak_but_is_named_as_unsought(phrase):
    index = index_of({"polite": phrase, "short": TEXTS["short"]})
    assert scan(index, [f"{phrase}\n{TEXTS['short']}"]) == [Match(2, "short", True)]
    assert index.too_short == {"polite"}


def test_a_passage_is_found_though_many_probes_share_it():
    shared = index_of({f"ferry-{n}": f"{LONG} What is fact number {n}?" for n in range(6)})
    assert len(owners(shared, f"Notes: {LONG}")) == 1
    assert owners(shared, LONG[:60]) == set()


def test_an_instruction_that_a_whole_pool_repeats_is_no_passage():
    instruction = f"{STOCK} Give the result on a last line of its own, with no unit after it."
    pool = index_of({f"sum-{n}": f"{instruction} What is {n} and 1?" for n in range(40)})
    assert owners(pool, instruction) == set()
