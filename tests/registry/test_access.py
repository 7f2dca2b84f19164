import shutil

import pytest
from support.registry import acting_as, commit, draw, git, offered, share, unlock, uses_left

from evalgap.registry.store import Registry, create_example_registry, create_registry, reset_example
from evalgap.sealing.identity import Identity
from evalgap.sealing.key_file import create_identity
from evalgap.spec.errors import InputError, NoKeyError, RuleError


def holder(root):
    return Registry.at(root).keyholder()


@pytest.fixture
def ci(root, tmp_path):
    with acting_as(tmp_path, "ci"):
        identity = create_identity()
        with pytest.raises(NoKeyError, match="keys grant"):
            unlock(root)
    holder(root).grant("ci", str(identity.public))
    commit(root)
    return identity


def test_a_revoke_shuts_the_leaver_out_and_keeps_audits_and_counts(root, ci, tmp_path):
    with acting_as(tmp_path, "ci"):
        drawn, leaver = draw(root), holder(root)
        probes = unlock(root).open_draw(drawn)
        unlock(root).journal(tmp_path / "replies", drawn).append("call", b"reply")
    assert holder(root).revoke("ci") == 6
    with acting_as(tmp_path, "ci"), pytest.raises(NoKeyError):
        unlock(root)
    for file in Registry.at(root).pools().files():
        assert (file.header.epoch, file.header.first_epoch) == (2, 1)
        with pytest.raises(InputError):
            file.open(leaver.keyring)
    assert unlock(root).open_draw(drawn) == probes
    assert unlock(root).journal(tmp_path / "replies", drawn).read() == {"call": b"reply"}
    assert uses_left(root) == 16


def test_nobody_revokes_the_last_holder_or_themselves(root, ci):
    with pytest.raises(RuleError, match="your own key"):
        holder(root).revoke("lead")
    holder(root).revoke("ci")
    with pytest.raises(RuleError, match="last key holder"):
        holder(root).revoke("lead")


def test_a_name_or_a_key_is_granted_once(root, ci):
    for name, key in (("CI", Identity.generate().public), ("other", ci.public)):
        with pytest.raises(InputError, match="already has access"):
            holder(root).grant(name, str(key))


def test_a_record_that_no_holder_signed_is_refused(root):
    lead, outsider = holder(root), Identity.generate()
    roster = [*lead.chain.newest.holders, lead.keyring.wrap_for("outsider", outsider.public)]
    for signer in ("lead", "outsider"):
        record = lead.chain.sign_next("grant", signer, outsider, lead.keyring, roster)
        (root / "registry/access/000002.signed").write_bytes(record)
        with pytest.raises(InputError, match=r"000002\.signed .* not signed by a key holder"):
            unlock(root)


def test_an_old_checkout_opens_but_seals_nothing(root, ci, tmp_path):
    drawn = draw(root)
    holder(root).revoke("ci")
    commit(root)
    git(root, "checkout", "-q", "HEAD~")
    vault = unlock(root)
    assert draw(root) == drawn and len(vault.open_draw(drawn)) == 2
    for sealing in (
        lambda: vault.add([offered(10)]),
        lambda: vault.journal(tmp_path / "replies", drawn).append("call", b"reply"),
        lambda: draw(root, "r2"),
    ):
        with pytest.raises(RuleError, match="has seen record 3"):
            sealing()


def test_a_fork_is_refused_by_a_machine_that_saw_or_was_told_the_record(
    root, ci, tmp_path, monkeypatch
):
    lead = holder(root)
    lead.revoke("ci")
    commit(root)
    git(root, "checkout", "-q", "HEAD~")
    with acting_as(tmp_path, "ci"):
        holder(root).grant("friend", str(Identity.generate().public))
    with pytest.raises(RuleError, match="differs from the records"):
        unlock(root)
    monkeypatch.setenv("EVALGAP_TRUSTED_RECORD", lead.chain.digests[-1])
    with acting_as(tmp_path, "new-machine"):
        assert "lacks the record" in Registry.at(root).verify()[0]


@pytest.mark.parametrize("create", [create_registry, create_example_registry])
def test_a_registry_replaced_whole_is_refused(root, tmp_path, create):
    shutil.rmtree(root / "registry")
    with acting_as(tmp_path, "outsider"):
        create(root, "outsider")
    with pytest.raises(RuleError, match="another registry"):
        unlock(root)


def test_probes_from_before_a_rekey_are_drawn_only_once_resealed(root, ci):
    git(root, "checkout", "-qb", "more")
    unlock(root).add([offered(10)])
    commit(root)
    git(root, "checkout", "-q", "main")
    holder(root).revoke("ci")
    commit(root)
    git(root, "merge", "--no-edit", "more")
    with pytest.raises(InputError, match="probes reseal"):
        draw(root)
    assert holder(root).reseal() == ["pools/sums/sum-10.1.probe"]
    assert len(draw(root).probes) == 2


@pytest.fixture
def example(tmp_path):
    git(tmp_path, "init", "-qb", "main", "example")
    create_example_registry(tmp_path / "example", "anyone: may # read")
    unlock(tmp_path / "example").add([offered(number) for number in range(6)])
    return tmp_path / "example"


def test_an_example_needs_no_key_pushes_nothing_and_can_be_reset(example, tmp_path):
    remote = share(example)
    draw(example)
    assert not (tmp_path / "people/lead/key").exists()
    assert git(remote, "branch", "--list", "probe-ledger") == ""
    assert uses_left(example) == 16
    reset_example(example)
    assert uses_left(example) == 18


def test_a_real_ledger_is_never_reset(root):
    draw(root)
    create_example_registry(root / "inner", "a phrase")
    for folder in (root, root / "inner"):
        with pytest.raises(RuleError):
            reset_example(folder)
    assert uses_left(root) == 16


def test_flipping_the_example_flag_either_way_is_refused(root, example):
    (root / "registry/policy.yaml").write_text("format: 1\nexample: true\nexample_phrase: open\n")
    (example / "registry/policy.yaml").write_text("format: 1\n")
    for folder in (root, example):
        for action in (unlock, reset_example, lambda at: Registry.at(at).state()):
            with pytest.raises(InputError, match="`example` was changed"):
                action(folder)
