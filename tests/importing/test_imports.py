import json

import pytest
from support.logs import inspect_archive, jsonl, sample
from support.readers import SECRET, refusal
from support.registry import decoded, git
from support.workspaces import write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.scaffold.init import init_workspace
from evalgap.workspace.preflight import load_audit_to_send
from evalgap.workspace.traffic import open_traffic


def evalgap(*words, **options):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False, **options).stdout


@pytest.fixture
def log(tmp_path):
    rows = ({"team": "ab"[n % 4 == 0], "prompt": f"{SECRET} {n} a@example.com"} for n in range(40))
    return jsonl(tmp_path, *rows)


def test_results_are_printed_as_a_scores_table_also_from_standard_input(tmp_path):
    data = inspect_archive(tmp_path, [sample(1, "C")]).read_bytes()
    table = evalgap("import", "results", "-", "--workload", "w", "--rung", "eval", input=data)
    assert table == "format,workload,probe,rung,repeat,accuracy,unscored\n1,w,1,eval,0,1,\n"


def test_traffic_is_sampled_by_workload_and_redacted_unless_told_otherwise(log):
    lines = evalgap("import", "traffic", log, "--column", "workload=Team", "--sample", 8)
    assert sorted(json.loads(line)["workload"] for line in lines.splitlines()) == [*"aaaaaabb"]
    assert "a@example.com" not in lines
    assert evalgap("import", "traffic", log, "--no-redact").count("a@example.com") == 40


def test_a_failed_import_leaves_the_earlier_file_and_never_replaces_the_log(tmp_path, log):
    out = tmp_path / "out" / "traffic.jsonl"
    evalgap("import", "traffic", log, "--sample", 3, "--out", out)
    before = out.read_bytes()
    log.write_text(log.read_text() + "{broken")
    assert ":41:" in refusal(evalgap, "import", "traffic", log, "--out", out)
    assert [path.read_bytes() for path in out.parent.iterdir()] == [before]
    assert "is the file to import" in refusal(evalgap, "import", "traffic", log, "--out", log)


def test_sealed_traffic_is_checked_with_a_key_and_passed_over_without(tmp_path, log, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "lead.key"))
    workspace = init_workspace(tmp_path / "work", "lead")
    monkeypatch.chdir(workspace.root)
    sealed = write_audit(workspace.root, "http://127.0.0.1:9/v1") / "traffic.jsonl"
    evalgap("import", "traffic", log, "--workload", "returns", "--seal", "--out", sealed)
    assert b"walrus" not in decoded(sealed)
    assert len(open_traffic(sealed, workspace.root)) == 40
    assert '"billing" has no row' in refusal(load_audit_to_send, workspace.audit("q1"))
    assert evalgap("import", "traffic", sealed).count("walrus") == 40
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "none.key"))
    assert load_audit_to_send(workspace.audit("q1")).release == "2027.1"


def test_a_time_that_is_left_out_is_warned_of(tmp_path, caplog):
    times = ("01/02/2027 09:30", "2027/02/01 09:30", "")
    log = jsonl(tmp_path, *({"prompt": "Hello", "timestamp": time} for time in times))
    rows = map(json.loads, evalgap("import", "traffic", log).splitlines())
    assert [row.get("timestamp") for row in rows] == [None, "2027-02-01T09:30:00Z", None]
    assert "1 rows are kept without their time" in caplog.text


def test_traffic_is_sealed_wherever_git_or_dvc_would_take_it(tmp_path, log, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "lead.key"))
    root = init_workspace(tmp_path / "work", "lead").root
    with (root / ".gitignore").open("a") as ignored:
        ignored.write("/data\n/private\n")
    (root / "data.dvc").write_text("outs: [{path: data}]")
    for name, flags, sealed in (
        ("audits/q1/traffic.jsonl", (), True),
        ("audits/q1/out/transcripts/traffic.jsonl", (), True),
        ("data/traffic.jsonl", (), True),
        ("private/traffic.jsonl", (), False),
        ("public.jsonl", ("--unsafe-plaintext",), False),
    ):
        evalgap("import", "traffic", log, "--out", root / name, *flags)
        assert (b"walrus" not in decoded(root / name)) == sealed, name
        assert len(open_traffic(root / name, root)) == 40


def test_a_repository_with_no_registry_gets_no_plaintext(tmp_path, log, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init", "-q")
    assert "--unsafe-plaintext" in refusal(evalgap, "import", "traffic", log, "--out", "t.jsonl")
    assert not (tmp_path / "t.jsonl").exists()


def test_an_import_under_way_has_no_file_that_a_kill_would_leave(tmp_path, log, monkeypatch):
    def lines(file, **options):
        yield b"walrus\n" * 10_000
        assert list((tmp_path / "out").iterdir()) == []

    monkeypatch.setattr("evalgap.importing.traffic.traffic_lines", lines)
    evalgap("import", "traffic", log, "--out", tmp_path / "out/traffic.jsonl")
    assert (tmp_path / "out/traffic.jsonl").stat().st_size == 70_000


def redirected(monkeypatch, path, mode, *arguments):
    """As the shell runs `evalgap import traffic … > path`."""
    with path.open(mode) as file, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", file)
        app(["import", "traffic", *map(str, arguments)], standalone_mode=False)


def test_a_file_after_a_redirect_is_written_as_out_would_be(tmp_path, log, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "lead.key"))
    root = init_workspace(tmp_path / "work", "lead").root
    for path, flags, sealed in (
        (root / "traffic.jsonl", (), True),
        (root / "public.jsonl", ("--unsafe-plaintext",), False),
        (tmp_path / "outside.jsonl", (), False),
    ):
        redirected(monkeypatch, path, "w", log, *flags)
        assert (b"walrus" not in decoded(path)) == sealed
        assert len(open_traffic(path, root)) == 40
    before = (root / "traffic.jsonl").read_bytes()
    assert "cannot be added to" in refusal(
        redirected, monkeypatch, root / "traffic.jsonl", "a", log
    )
    assert (root / "traffic.jsonl").read_bytes() == before
