import json

import pytest

from evalgap.sealing.identity import Identity, PublicKey
from evalgap.sealing.key_file import create_identity, load_identity, load_or_create_identity
from evalgap.spec.errors import InputError, NoKeyError


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "keys" / "key"))
    return tmp_path / "keys" / "key"


def test_a_key_file_is_private_and_never_overwritten(path):
    made = create_identity()
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="never overwritten"):
        create_identity()
    assert load_identity().public == made.public


def test_a_second_workspace_reuses_the_key(path):
    assert load_or_create_identity().public == load_or_create_identity().public


def test_a_missing_key_file_is_no_key(path):
    with pytest.raises(NoKeyError, match="keys new"):
        load_identity()


def test_only_the_passphrase_opens_a_locked_key(path, monkeypatch):
    made = create_identity("lamp under stairs")
    with pytest.raises(InputError, match="no terminal"):
        load_identity()
    monkeypatch.setenv("EVALGAP_PASSPHRASE", "lamp over stairs")
    with pytest.raises(InputError, match="does not open"):
        load_identity()
    monkeypatch.setenv("EVALGAP_PASSPHRASE", "lamp under stairs")
    assert load_identity().public == made.public


def test_no_error_quotes_the_key(path, monkeypatch):
    create_identity()
    text = path.read_text()
    path.write_text(text[:-3])
    for value in (str(path), text):
        monkeypatch.setenv("EVALGAP_IDENTITY", value)
        with pytest.raises(InputError) as caught:
            load_identity()
        assert json.loads(text)["secret"][:20] not in str(caught.value)
        assert caught.value.__context__ is None


def test_a_key_file_of_a_newer_format_asks_for_an_upgrade(path):
    create_identity()
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(InputError, match="format 2, which needs a newer evalgap"):
        load_identity()


def test_a_public_key_with_any_letter_mistyped_is_refused():
    text = str(Identity(bytes(32)).public)
    assert str(PublicKey.parse(text)) == text
    for at, letter in enumerate(text):
        with pytest.raises(InputError):
            PublicKey.parse(text[:at] + ("b" if letter == "a" else "a") + text[at + 1 :])
