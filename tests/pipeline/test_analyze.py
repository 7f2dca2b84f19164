import asyncio
import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import evalgap
from evalgap.cli.app import app

WIDE = "workload,Question no.,accuracy_eval,accuracy_production\n" + "".join(
    [
        *(f"billing,{n},1,{int(n >= 20)}\n" for n in range(50)),
        *(f"search,{n},1,1\n" for n in range(60)),
        "search,alone,1,\n",
    ]
)
COLUMNS = {"probe": "Question no."}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "scores.csv").write_text(WIDE)
    return tmp_path / "scores.csv"


def command(table, *options, out="out"):
    named = ["--out", str(table.parent / out), "--column", "probe=Question no."]
    return CliRunner().invoke(
        app, ["analyze", str(table), *named, *options], catch_exceptions=False
    )


def test_the_command_writes_what_the_function_returns(table, monkeypatch):
    monkeypatch.setattr("evalgap.report.render.render_pdf", lambda html: b"")
    returned = evalgap.analyze(str(table), columns=COLUMNS, shares={"billing": 1, "search": 3})
    assert [path.name for path in table.parent.iterdir()] == ["scores.csv"]
    done = command(table, "--share", "billing=25%", "--share", "search=0.75")
    stored = json.loads((table.parent / "out" / "results.json").read_text())
    assert stored == returned.model_dump(mode="json")
    assert returned.totals["accuracy"].delta.observed == pytest.approx(-0.1)
    assert returned.workloads["search"].dimensions["accuracy"].unpaired == 1
    assert "leaves out 1 of 61 probes" in done.stderr and returned.headline in done.stdout
    assert "billing" in (table.parent / "out" / "report.html").read_text()


def test_a_data_frame_gives_the_results_of_its_file_also_inside_an_event_loop(table):
    frame = pd.read_csv(table, sep=None, engine="python").set_index("Question no.")

    async def as_a_notebook_runs_it():
        return evalgap.analyze(frame, columns=COLUMNS)

    assert asyncio.run(as_a_notebook_runs_it()) == evalgap.analyze(table, columns=COLUMNS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tolerance", "5"], "Did you mean 0.05"),
        (["--tolerance", "nan"], "five points as 0.05"),
        (["--level", "95"], "95% as 0.95"),
        (["--seed", "-1"], "0 or more"),
        (["--share", "billing"], "a name, = and a value"),
        (["--share", "billing=most"], "must be a number"),
        (["--share", "biling=1"], 'Did you mean "billing"'),
        (["--share", "billing=1"], "no share for search"),
        (["--share", "billing=1", "--share", "billing=2"], "twice"),
        (["--share", "billing=0", "--share", "search=0"], "Every share is 0"),
        (["--share", "billing=-1", "--share", "search=2"], "0 or more"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(table, options, message):
    with pytest.raises(evalgap.EvalgapError, match=message):
        command(table, *options)
    assert not (table.parent / "out").exists()


def test_an_audits_own_results_are_never_replaced(table):
    (table.parent / "draw.json").write_text("{}")
    with pytest.raises(evalgap.EvalgapError, match="holds an audit's results"):
        command(table, out=".")


def test_importing_the_package_loads_no_library():
    code = "import sys, evalgap; sys.exit(bool({'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
