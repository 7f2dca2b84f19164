import pytest
from support.registry import MARKER, acting_as
from typer.testing import CliRunner

from evalgap.cli import keys, probes
from evalgap.registry.store import create_example_registry
from evalgap.spec.errors import InputError, NoKeyError

PROBES = f"- {{workload: sums, eval: One {MARKER} or two, production: how many {MARKER}}}\n"


def run(app, *arguments, stdin=None):
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)


def enter(root, monkeypatch):
    for name in ("params.yaml", "dvc.yaml"):
        (root / name).touch()
    monkeypatch.chdir(root)


def test_a_colleague_adds_probes_only_between_grant_and_revoke(root, tmp_path, monkeypatch):
    enter(root, monkeypatch)
    with acting_as(tmp_path, "ci"):
        (public,) = run(keys.app, "new").stdout.splitlines()
        assert run(keys.app, "public").stdout.strip() == public
    assert "EVALGAP_TRUSTED_RECORD=" in run(keys.app, "grant", "ci", public).stdout
    with acting_as(tmp_path, "ci"):
        assert run(probes.app, "add", "-", stdin=PROBES).stdout == "Added 1 probe to sums.\n"
    assert "resealed: 7" in run(keys.app, "revoke", "ci").stdout
    with acting_as(tmp_path, "ci"), pytest.raises(NoKeyError):
        run(probes.app, "add", "-", stdin=PROBES)


def test_a_secret_key_given_as_a_public_one_is_not_echoed(root, tmp_path, monkeypatch):
    enter(root, monkeypatch)
    secret = (tmp_path / "people/lead/key").read_text()
    with pytest.raises(InputError, match="not a whole evalgap public key") as caught:
        run(keys.app, "grant", "ci", secret)
    assert secret[-30:-5] not in str(caught.value)


def test_adding_warns_of_an_example_registry_and_of_plaintext_left_behind(
    tmp_path, monkeypatch, caplog
):
    create_example_registry(tmp_path / "example", "a phrase")
    enter(tmp_path / "example", monkeypatch)
    (tmp_path / "example/new.yaml").write_text(PROBES)
    result = run(probes.app, "add", "new.yaml")
    assert "this is an example registry" in caplog.text
    assert "new.yaml is plaintext inside the workspace" in caplog.text
    assert MARKER not in result.output + caplog.text
