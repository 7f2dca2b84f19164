"""One audit through `dvc repro`, and what a team then does with it."""

import json
import shutil
from types import SimpleNamespace

import pytest
from support.server import Server
from support.workspaces import AUDIT, User, adds_up, edit, json_lines, sums, write_audit

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """An audit that was only listed in params.yaml, run once and committed."""
    top = tmp_path_factory.mktemp("dvc")
    with Server(adds_up) as server:
        user = User(top / "home", top / "work").start(sums(40))
        write_audit(user.root, server.base_url)
        edit(user.root / "params.yaml", "audits: []", "audits: [q1]")
        printed = user.run("dvc", "repro").stdout
        user.commit()
        yield SimpleNamespace(top=top, user=user, server=server, printed=printed)


@pytest.fixture
def user(first, tmp_path):
    shutil.copytree(first.top, tmp_path, dirs_exist_ok=True)
    first.server.requests.clear()
    return User(tmp_path / "home", tmp_path / "work")


def out(user, name):
    return user.root / "audits/q1/out" / name


def bought(user):
    files = [out(user, "scores.csv"), *out(user, "transcripts").iterdir()]
    return {file.name: file.read_bytes() for file in files}


def test_the_first_run_prints_the_finding_and_writes_the_report(first):
    results = json.loads(out(first.user, "results.json").read_text())
    assert results["workloads"]["billing"]["dimensions"]["accuracy"]["eval"]["mean"] == 1
    assert results["headline"] in first.printed
    assert str(out(first.user, "report.pdf")) in first.printed
    assert out(first.user, "report.pdf").read_bytes().startswith(b"%PDF")


def test_git_holds_the_numbers_and_dvc_holds_the_transcripts_and_reports(first):
    tracked = first.user.git("ls-files", "audits/q1/out").replace("audits/q1/out/", "").split()
    assert {"draw.json", "scores.csv", "measures.json", "results.json"} <= set(tracked)
    assert not [name for name in tracked if name.startswith(("transcripts", "report", "poster"))]


def test_a_second_run_does_nothing(user):
    assert "Running stage" not in user.run("dvc", "repro").stdout
    assert user.git("status", "--porcelain") == ""


def test_a_forced_run_spends_nothing_and_gives_the_same_results(first, user):
    ledger = user.ledger()
    assert "evalgap collect q1" in user.run("dvc", "repro", "--force").stdout
    assert (user.ledger(), first.server.requests) == (ledger, [])
    assert user.git("status", "--porcelain", "audits/q1/out") == ""


def test_adding_a_probe_leaves_a_finished_audit_alone(user):
    user.evalgap("probes", "add", "-", stdin=json_lines(sums(1, start=40)))
    ran = [line for line in user.run("dvc", "repro").stdout.splitlines() if line.startswith("> ")]
    assert ran == ["> evalgap verify"]


def test_a_changed_level_only_refits_and_shows_in_the_metrics(user):
    edit(user.root / "params.yaml", "level: 0.95", "level: 0.8")
    assert "params.yaml" in user.evalgap("gate", "q1", status=1).stdout
    assert "evalgap grade" not in user.run("dvc", "repro").stdout
    diff = json.loads(user.run("dvc", "metrics", "diff", "--json").stdout)
    assert diff["audits/q1/out/metrics.json"]["workloads.billing.accuracy.delta_low"]["diff"] > 0
    plots = json.loads(user.run("dvc", "plots", "show", "--json").stdout)
    assert len(plots["data"]) == 2
    assert "billing: residual" in json.dumps(plots)


def test_a_colleague_with_no_key_rebuilds_the_report_from_git_alone(user, tmp_path):
    user.git("clone", ".", tmp_path / "clone")
    colleague = User(tmp_path / "no-key", tmp_path / "clone")
    colleague.evalgap("run", "q1")
    assert out(colleague, "report.html").read_bytes() == out(user, "report.html").read_bytes()
    assert colleague.git("status", "--porcelain") == ""


def test_a_failed_run_deletes_neither_scores_nor_transcripts(user, tmp_path):
    before = bought(user)
    keyless = User(tmp_path / "no-key", user.root)
    edit(user.root / "audits/q1/audit.yaml", "seed: 7", "seed: 8")
    for stage in ("draw", "collect", "grade", "measure"):
        command = ("dvc", "repro", "--force", "--single-item", f"audits/q1/dvc.yaml:{stage}")
        assert keyless.run(*command, status=None).returncode != 0
    assert bought(user) == before
    assert user.git("status", "--porcelain", "audits/q1/out") == ""


def test_lost_transcripts_are_never_bought_again_for_free(first, user):
    shutil.rmtree(out(user, "transcripts"))
    shutil.rmtree(user.root / ".git/evalgap")
    assert "dvc pull" in user.evalgap("run", "q1", status=1).stderr
    assert first.server.requests == []


def test_a_new_owner_spends_nothing_and_a_new_version_spends_a_use(first, user):
    ledger, spec = user.ledger(), user.root / "audits/q1/audit.yaml"
    edit(spec, "owner: billing-team", "owner: payments-team")
    user.evalgap("draw", "q1")
    assert (user.ledger(), first.server.requests) == (ledger, [])
    edit(spec, "2026-11-20", "2026-12-20")
    assert "evalgap draw q1" in user.evalgap("collect", "q1", status=2).stderr
    assert "does not come from this audit.yaml" in user.evalgap("gate", "q1", status=1).stdout
    user.evalgap("draw", "q1")
    assert user.ledger() != ledger


def test_a_run_mends_what_two_clones_runs_left_in_conflict(first, user):
    files = [out(user, name) for name in ("scores.csv", "measures.json", "results.json")]
    merged = {file: file.read_text() for file in files}
    for file in (*files, user.root / "audits/q1/dvc.lock"):
        file.write_text(f"<<<<<<< HEAD\n{file.read_text()}=======\n>>>>>>> theirs\n")
    user.evalgap("run", "q1")
    assert {file: file.read_text() for file in files} == merged
    assert "Running stage" not in user.run("dvc", "repro", "audits/q1/dvc.yaml").stdout
    assert first.server.requests == []


def test_the_gate_notices_edited_scores(user):
    edit(out(user, "scores.csv"), "billing,", "billing ,")
    assert "older than a change to scores.csv" in user.evalgap("gate", "q1", status=1).stdout


def test_the_pipeline_depends_on_each_file_that_the_audit_names(user):
    folder = user.root / "audits/q1"
    (folder / "the prompt.txt").write_text("You answer for the billing desk.\n")
    old = "system_prompt: You answer for the billing desk."
    edit(folder / "audit.yaml", old, "system_prompt_file: the prompt.txt")
    ledger = user.ledger()
    user.evalgap("draw", "q1")
    assert (folder / "dvc.yaml").read_text().count('"audits/q1/the prompt.txt"') == 6
    assert user.ledger() == ledger


def test_reset_refuses_a_real_registry(user):
    ledger, before = user.ledger(), bought(user)
    assert "example" in user.evalgap("reset", status=1).stderr
    assert (user.ledger(), bought(user)) == (ledger, before)


def test_an_audit_that_names_an_earlier_one_runs_after_it_and_leaves_it_alone(first, user):
    user.evalgap("probes", "hold", "--workload", "billing", "--count", "10")
    follow_up = (
        "held_out: true\nmitigations: [{kind: report, before: q1, what: Both are quoted.}]\n"
    )
    write_audit(user.root, first.server.base_url, "q2", AUDIT + follow_up)
    edit(user.root / "params.yaml", "audits: [q1]", "audits: [q2, q1]")
    assert "evalgap fit q1" not in user.run("dvc", "repro").stdout
    assert json.loads((user.root / "audits/q2/out/results.json").read_text())["mitigations"]
    assert user.git("status", "--porcelain", "audits/q1") == ""
    assert "Running stage" not in user.run("dvc", "repro").stdout
