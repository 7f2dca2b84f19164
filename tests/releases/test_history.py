"""Four releases along `follows`, and the regression probes alone. No model is fitted."""

import shutil

import pytest
from support.gates import run_stages
from support.monitoring import days, table
from support.server import Server
from support.workspaces import AUDIT, User, act_as, adds_up, edit, sums, write_audit
from typer.testing import CliRunner

from evalgap import Workspace
from evalgap.cli.app import app
from evalgap.pipeline import report as report_stage
from evalgap.report.history_chart import history_chart
from evalgap.report.render import render_html
from evalgap.spec.errors import InputError, NoKeyError
from evalgap.viewer.pages import create_app

FIRST = AUDIT.replace(
    "system_prompt: You answer for the billing desk.", "system_prompt_file: ../../prompt.txt"
)
SECOND = FIRST.replace("2026-11-20", "2027-02-01")
FOURTH = SECOND.replace("max_tokens: 256", "max_tokens: 512")
GUARDS = [
    probe | {"id": f"guard-{at}", "regression": True} for at, probe in enumerate(sums(2, 500))
]


@pytest.fixture(scope="module")
def server():
    """Under a prompt that asks for guesses, it gets the first guard wrong."""
    with Server(
        lambda seen: "7" if "Guess" in seen.text and "4500" in seen.prompt else adds_up(seen)
    ) as running:
        yield running


@pytest.fixture(scope="module")
def year(tmp_path_factory, server):
    top = tmp_path_factory.mktemp("year")
    user = User(top / "home", top / "work").start([*sums(60), *GUARDS])
    releases = [
        (FIRST, "Be kind."),
        (SECOND, "Be kind."),
        (SECOND, "Be brief."),
        (FOURTH, "Be brief."),
    ]
    with pytest.MonkeyPatch.context() as patch:
        act_as(patch, top / "home")
        workspace = Workspace(user.root)
        for number, (text, prompt) in enumerate(releases, 1):
            (user.root / "prompt.txt").write_text(prompt)
            text = text.replace("2027.1", f"2027.{number}") + "ladder: pair\n"
            follows = f"follows: q{number - 1}\n" if number > 1 else ""
            write_audit(user.root, server.base_url, f"q{number}", text + follows)
            run_stages(workspace.audit(f"q{number}"))
        (top / "samples.csv").write_text(table(days(0, 15, 0.5)))
        workspace.monitor("q2", top / "samples.csv")
    return top


@pytest.fixture
def workspace(year, tmp_path, monkeypatch):
    shutil.copytree(year, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    act_as(monkeypatch, tmp_path / "home")
    return Workspace(tmp_path / "work")


def evalgap(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_each_change_is_marked_at_its_release_though_the_prompt_file_is_shared(workspace):
    history = workspace.history("q4")
    assert [(release.audit, release.changed) for release in history.releases] == [
        ("q1", ()),
        ("q2", ("model",)),
        ("q3", ("prompt",)),
        ("q4", ("harness",)),
    ]
    (track,) = history.tracks
    assert [point.monitored for point in track.points] == [None, 0.5, None, None]
    assert [point.alarmed for point in track.points] == [False, True, False, False]
    chart = history_chart(track)
    assert chart.changes == [25, 50, 75]
    assert [len(line.segments) for line in chart.lines] == [3, 3, 0]
    assert workspace.history("q1") is None


def test_an_earlier_audit_that_cannot_be_read_is_named_and_passed_over(workspace):
    workspace.audit("q2").results.unlink()
    history = workspace.history("q4")
    assert [release.audit for release in history.releases] == ["q1", "q3", "q4"]
    assert history.releases[1].changed == ("model", "prompt")
    assert [sentence.split()[0] for sentence in history.unread] == ["q2"]


def test_a_chain_that_loops_ends(workspace):
    edit(workspace.audit("q1").spec, "ladder: pair", "ladder: pair\nfollows: q3")
    assert len(workspace.history("q4").releases) == 4


@pytest.mark.parametrize("audits", [["q4"], ["q1", "q2", "q3", "q4"]])
def test_compare_charts_the_chain_and_sets_each_audit_against_the_one_before(workspace, audits):
    printed = evalgap("compare", *audits).stdout
    pairs = {" ".join(line.split()[:3]) for line in printed.splitlines() if " minus " in line}
    assert pairs == {"q2 minus q1", "q3 minus q2", "q4 minus q3"}
    assert "50.0%!" in printed


def test_the_report_charts_the_releases_before_it(workspace, monkeypatch):
    pages = []
    monkeypatch.setattr(
        report_stage, "write_report", lambda data, _: pages.append(render_html(data))
    )
    report_stage.report(workspace.audit("q4"))
    chart = pages[0].split('class="tight history"')[1].split("</table>")[0]
    assert all(f"q{number}" in chart for number in range(1, 5))
    assert "50.0%" in chart and "harness" in chart


def test_the_viewer_charts_the_releases_of_an_audit_that_follows_another(workspace):
    client = create_app(workspace, "q4").test_client()
    page = client.get("/releases").text
    assert page.count('class="change"') == 3 and "50.0%" in page
    assert "/releases" in client.get("/").text
    assert "/releases" not in client.get("/?audit=q1").text


def test_an_open_alarm_fails_the_gate_of_that_audit_alone(workspace):
    def alarms(audit):
        return [check.id for check in workspace.gate(audit).having("fail") if check.code == "alarm"]

    assert (alarms("q2"), alarms("q3")) == (["billing/accuracy/alarm"], [])


def test_regression_probes_run_alone_on_the_prompt_as_it_is_now_and_spend_nothing(
    workspace, server
):
    def state():
        uses = [probe.uses for probe in workspace.registry.facts()]
        return uses, {path: path.read_bytes() for path in workspace.root.glob("audits/*/out/*.*")}

    before = state()
    assert evalgap("regressions", "q4").exit_code == 0
    (workspace.root / "prompt.txt").write_text("Guess.")
    failed = workspace.regressions("q4").having("fail")
    assert [check.id for check in failed] == ["billing/regression/guard-0"]
    for form in ("text", "markdown", "junit"):
        done = evalgap("regressions", "q4", "--format", form)
        assert done.exit_code == 1 and "guard-0" in done.stdout and "4500" not in done.output
    assert state() == before
    seen = [event for event in workspace.registry.events().values() if event.kind == "seen"]
    assert [{pin.id for pin in event.probes} for event in seen] == [{"guard-0", "guard-1"}]


def test_a_waived_or_monitored_regression_probe_does_not_fail_the_quick_check(workspace):
    (workspace.root / "prompt.txt").write_text("Guess.")
    spec = workspace.audit("q4").spec
    text = spec.read_text()
    waiver = "{check: billing/regression/guard-0, owner: a, reason: b, expires: 2999-01-01}"
    for rules in (f"waivers: [{waiver}]", "monitored: [guard-0]"):
        spec.write_text(f"{text}gate: {{{rules}}}\n")
        assert workspace.regressions("q4").passed


def test_the_quick_check_needs_a_key_and_a_regression_probe(workspace, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        act_as(patch, tmp_path / "stranger")
        with pytest.raises(NoKeyError):
            workspace.regressions("q4")
    workspace.probes.retire(["guard-0", "guard-1"])
    with pytest.raises(InputError, match="no regression probe"):
        workspace.regressions("q4")
