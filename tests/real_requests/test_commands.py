"""From a log to scores and back to nothing, through the commands that a user types."""

import json
import re
import subprocess
from operator import itemgetter

import pytest
from support.drafts import add_up, between, drafting, enter_new_workspace, evalgap, scores_of
from support.judges import knowing
from support.registry import decoded
from support.server import Server, completion
from support.strict import openai_fault, strict
from support.workspaces import AUDIT, json_lines

from evalgap import Workspace
from evalgap.real_requests.from_traffic import held_requests
from evalgap.registry.probe_file import reveal_plaintext_content
from evalgap.registry.replies import backup_folder
from evalgap.registry.store import Registry
from evalgap.sealing.journal import Journal
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.wording import Wording

MARKER = "zebracorn"
REAL = (
    AUDIT.replace("grader: numeric", "grader: judge")
    .replace("probes: 10", "probes: 4")
    .replace("    instruction: Reply with the number only.\n", "")
    .replace(
        "    max_tokens: 256\n",
        "    max_tokens: 256\n    tools: [{name: find_bill, result: Canned.}]\n",
    )
    + "judge: {provider: openai, model: judge, base_url: BASE_URL}\n"
)


def conversation(number):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "find_bill", "arguments": f'{{"n": {number}, "of": "{MARKER}"}}'},
    }
    return {
        "id": f"{MARKER}-chat-{number}",
        "timestamp": f"2024-03-{number % 28 + 1:02}T10:00:00Z",
        "stratum": "refunds" if number else f"{MARKER} title",
        "messages": [
            {"role": "system", "content": "The old prompt."},
            {"role": "user", "content": f"my {MARKER} bill {number}x is off, mail kim@example.org"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": f"Logged {MARKER} {number}x."},
            {"role": "assistant", "content": f"Your {MARKER} bill {number}x is right."},
            {"role": "user", "content": f"ok and the {MARKER} fee on {number}x?"},
            {"role": "assistant", "content": "There is none."},
        ],
    }


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "log.jsonl").write_text(json_lines(map(conversation, range(6))))
    return enter_new_workspace(tmp_path, monkeypatch)


def from_traffic(count, *options):
    return evalgap(
        "probes",
        "from-traffic",
        "../log.jsonl",
        "--workload",
        "billing",
        "--count",
        count,
        "--consent",
        "opt-in",
        *options,
    )


def held(root):
    return held_requests(Registry.at(root).unlock())


def models(seen):
    """The system looks the bill up, and quotes the customer. So does the judge."""
    if seen.body["model"] == "judge":
        return f"The reply to {seen.prompt.split('bill ')[-1][:2]} {MARKER} is fine.\nVERDICT: YES"
    if seen.body.get("tools") and " bill " in seen.prompt and seen.messages[-1]["role"] == "user":
        number = int(seen.prompt.split(" bill ")[1][0])
        arguments = json.dumps({"of": MARKER, "n": number if number % 2 else 99})
        call = {
            "id": "x",
            "type": "function",
            "function": {"name": "find_bill", "arguments": arguments},
        }
        return completion(None, tool_calls=[call])
    return f"You said: {seen.prompt}"


def audit(root, server, text=REAL):
    evalgap(
        "import",
        "traffic",
        "../log.jsonl",
        "--workload",
        "billing",
        "--out",
        "audits/q1/traffic.jsonl",
    )
    (root / "audits/q1/audit.yaml").write_text(text.replace("BASE_URL", server.base_url))
    for stage in ("draw", "collect", "grade", "measure"):
        evalgap(stage, "q1")
    return root / "audits" / "q1"


def all_that_a_key_opens(root):
    registry = Registry.at(root)
    vault = registry.unlock()
    keyring = vault.holder.keyring
    texts = [reveal_plaintext_content(keyring, file) for file in registry.pools().files()]
    journals = [
        *root.glob("audits/*/out/*/*.jsonl"),
        *backup_folder(root, keyring.registry).glob("*/*.jsonl"),
    ]
    for path in journals:
        draw = path.stem.removesuffix("-trials")
        texts += [payload for _, payload in Journal(path, keyring, draw)._entries()]
    texts += [vault.open_file(path, "traffic") for path in root.glob("audits/*/traffic.jsonl")]
    return b"\n".join(texts).decode()


def test_a_probe_is_the_redacted_conversation_with_its_date_consent_and_reply(root):
    from_traffic(12)
    probes = {probe.production.reveal_plaintext(): probe for probe in held(root)}
    first = probes[f"my {MARKER} bill 1x is off, mail [EMAIL]"]
    second = probes[f"ok and the {MARKER} fee on 1x?"]
    assert (first.eval, first.eval_thread, first.gold) == (first.production, (), None)
    assert first.reference == Wording(f"Your {MARKER} bill 1x is right.")
    assert (first.stratum, str(first.written_on), first.origin.consent) == (
        "refunds",
        "2024-03-02",
        "opt-in",
    )
    assert [turn.role for turn in second.eval_thread] == ["user", "assistant", "tool", "assistant"]
    assert first.family == second.family
    assert len({probe.family for probe in probes.values()}) == 6
    assert probes[f"ok and the {MARKER} fee on 0x?"].stratum is None


def test_a_top_up_adds_only_new_requests_and_status_says_how_many(root):
    sizes = []
    for _ in range(4):
        from_traffic(5)
        sizes.append(len(held(root)))
    assert sizes == [5, 10, 12, 12]
    assert len({probe.family for probe in held(root)}) == 6
    (root / "audits/q1").mkdir(parents=True)
    (root / "audits/q1/traffic.jsonl").write_text("{}")
    text = REAL.replace("probes: 4", "probes: 7").replace("BASE_URL", "http://127.0.0.1:9/v1")
    (root / "audits/q1/audit.yaml").write_text(text)
    assert "from-traffic LOG --workload billing --count 9 --consent opt-in" in " ".join(
        evalgap("status").stdout.split()
    )


def test_production_is_the_conversation_under_the_audits_prompt_and_no_word_is_in_the_clear(
    root, tmp_path
):
    from_traffic(12)
    with Server(strict(openai_fault, knowing(models))) as server:
        folder = audit(root, server)
    assert {row["accuracy"] for row in scores_of(folder)} == {"1"}
    sent = [
        seen for seen in server.requests if seen.body["model"] != "judge" and MARKER in seen.text
    ]
    assert not any("old prompt" in seen.text or "kim@" in seen.text for seen in server.requests)
    drawn = {pin["id"] for pin in json.loads((folder / "out/draw.json").read_text())["probes"]}
    probes = [probe for probe in held(root) if probe.id in drawn]
    for probe in probes:
        words = probe.production.reveal_plaintext()
        shapes = {seen.messages[-1]["content"]: seen.messages for seen in sent}
        assert shapes[words][0] == {"role": "system", "content": "You answer for the billing desk."}
        assert (
            len(shapes[words]) - 1
            == len(shapes[f"Question: {words}\nAnswer:"])
            == len(probe.eval_thread) + 1
        )

    answers = {seen.messages[-1]["content"] for seen in sent if seen.messages[-1]["role"] == "tool"}
    numbers = [
        int(probe.production.reveal_plaintext().split(" bill ")[1][0])
        for probe in probes
        if not probe.eval_thread
    ]
    assert answers == {f"Logged {MARKER} {n}x." if n % 2 else "Canned." for n in numbers}
    counted = json.loads((folder / "out/measures.json").read_text())["provenance"]["real_requests"][
        "billing"
    ]
    unlogged = sum(n % 2 == 0 for n in numbers)
    assert (counted["tool_calls"], counted["unlogged_calls"]) == (len(numbers), unlogged)
    assert counted["consent"] == {"opt-in": 4}

    subprocess.run(["git", "add", "--all"], check=True)
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"])
    (tmp_path / "objects").write_bytes(objects)
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "log.jsonl"]
    assert [path for path in files if MARKER.encode() in decoded(path)] == []


@pytest.mark.parametrize(
    "named_by",
    ["conversation", *(pytest.param(way, marks=pytest.mark.slow) for way in ("probe", "log"))],
)
def test_an_erased_conversation_is_gone_for_a_key_holder_and_the_audit_runs_on(root, named_by):
    from_traffic(12)
    with Server(knowing(models)) as server:
        folder = audit(root, server, REAL + "ladder: pair\n")
        drawn = scores_of(folder)[0]["probe"]
        [probe] = [probe for probe in held(root) if probe.id == drawn]
        number = int(probe.production.reveal_plaintext().split("x ")[0].split("x?")[0][-1])
        (root.parent / "theirs.jsonl").write_text(json_lines([conversation(number)]))
        naming = {
            "probe": [drawn],
            "conversation": ["--conversation", f"{MARKER}-chat-{number}"],
            "log": ["--log", "../theirs.jsonl"],
        }[named_by]
        assert f" {number}x" in all_that_a_key_opens(root)
        evalgap("probes", "erase", *naming)
        left = all_that_a_key_opens(root)
        assert [n for n in range(6) if f" {n}x" not in left] == [number]

        server.requests.clear()
        before = scores_of(folder)
        for stage in ("draw", "collect", "grade", "measure"):
            evalgap(stage, "q1")
        assert not server.requests
    marks = ("probe", "rung", "stratum", "family", "accuracy", "refusal", "latency_s", "tool_calls")
    assert [*map(itemgetter(*marks), scores_of(folder))] == [*map(itemgetter(*marks), before)]
    from_traffic(12)
    assert len(held(root)) == 10
    assert Registry.at(root).verify() == []
    with pytest.raises(RuleError):
        evalgap("probes", "erase", *naming)


def test_erasing_reaches_trials_reasons_and_a_backup_that_another_clone_could_not(root):
    from_traffic(12)
    with Server(knowing(models)) as server:
        folder = audit(root, server, REAL + "ladder: pair\n")
        drawn = scores_of(folder)[0]["probe"]
        [probe] = [probe for probe in held(root) if probe.id == drawn]
        theirs = re.search(r" \dx", probe.production.reveal_plaintext())[0]
        evalgap("try", "q1", "--set", "temperature=1")
        correction = ("--rung", "production", "--score", 0, "--reason", f"It repeats{theirs}.")
        evalgap("labels", "set", "q1", drawn, *correction)
        backups = {path: path.read_bytes() for path in root.glob(".git/evalgap/**/*.jsonl")}
        evalgap("probes", "erase", drawn)
        assert theirs not in all_that_a_key_opens(root)
        assert not list(folder.glob("reasons/*"))

        # As in a clone that collected the replies, and has pulled a colleague's erasure.
        for path, content in backups.items():
            path.write_bytes(content)
        evalgap("probes", "erase", drawn)
        assert theirs not in all_that_a_key_opens(root)

        for stage in ("grade", "measure"):
            evalgap(stage, "q1")
        evalgap("try", "q1", "--set", "temperature=0.5")
        assert not any("[erased]" in seen.text for seen in server.requests)


def test_a_customers_words_cannot_become_an_example_and_an_edit_keeps_their_origin(root):
    from_traffic(12)
    [probe] = [probe for probe in held(root) if probe.eval_thread and probe.stratum is None]
    fields = {
        "workload": "billing",
        "eval": "State the fee.",
        "production": probe.production.reveal_plaintext(),
    }
    with pytest.raises(InputError, match="real request"):
        evalgap("probes", "add", "-", stdin=json_lines([fields | {"example": True}]))
    shown = evalgap("probes", "show", probe.id, "--wording").stdout
    assert "unchanged" in evalgap("probes", "edit", probe.id, "-", stdin=shown).stdout
    evalgap("probes", "edit", probe.id, "-", stdin=json_lines([fields]))
    evalgap("probes", "erase", probe.id)
    assert " 0x" not in all_that_a_key_opens(root)


def test_a_writer_adds_a_formal_wording_where_it_can_and_drops_no_request(root):
    def writer(seen):
        task = between("task", seen.prompt)
        if task:
            return f"<eval>Consider this: {task}</eval>" if "fee" in task else "Sorry?"
        return f"<verdict>{'different' if 'on 3x' in seen.prompt else 'same'}</verdict>"

    with Server(writer) as server:
        from_traffic(12, "--writer", "writer", "--base-url", server.base_url)
    probes = held(root)
    assert (len(probes), sum(probe.eval != probe.production for probe in probes)) == (12, 5)
    assert {fact.status for fact in Registry.at(root).facts()} == {"active"}
    assert not any("kim@" in seen.text for seen in server.requests)
    from_traffic(12)
    assert len(held(root)) == 12


def test_erasing_reaches_a_drafts_real_thread_and_names_a_trajectory(root):
    items = json_lines(
        {"task": f"What is {1000 + n} plus 2000?", "gold": 3000 + n} for n in range(6)
    )
    with Server(lambda seen: drafting(add_up)(seen.prompt)) as server:
        options = (
            "--traffic",
            "../log.jsonl",
            "--threads",
            "--model",
            "writer",
            "--base-url",
            server.base_url,
        )
        evalgap("probes", "draft", "-", "--workload", "billing", *options, stdin=items)
    evalgap("probes", "replay", "../log.jsonl", "--id", "chat", "--only", 3)
    (root.parent / "theirs.jsonl").write_text(json_lines([conversation(2)]))
    erased = Workspace(root).probes.erase(log=root.parent / "theirs.jsonl")
    assert (len(erased.probes), erased.trajectories) == (1, ["chat"])
    assert [n for n in range(6) if f" {n}x" not in all_that_a_key_opens(root)] == [2]


def test_erasing_reaches_what_a_judge_said_of_a_draft_with_a_real_thread(root):
    items = json_lines(
        {"task": f"What is {1000 + n} plus 2000?", "gold": 3000 + n} for n in range(12)
    )

    def quoting(seen):
        """The system quotes the thread, and the judge quotes the system."""
        if seen.body["model"] == "writer":
            return drafting(add_up)(seen.prompt)
        quoted = "".join(re.findall(r" \dx", seen.text))
        return f"About{quoted}." + "\nVERDICT: YES" * (seen.body["model"] == "judge")

    with Server(knowing(quoting)) as server:
        writer = ("--model", "writer", "--base-url", server.base_url)
        options = ("--workload", "billing", "--traffic", "../log.jsonl", "--threads", *writer)
        evalgap("probes", "draft", "-", *options, stdin=items)
        evalgap("probes", "approve", "--all")
        audit(root, server, REAL + "ladder: pair\n")
    assert any(seen.body["model"] == "judge" and "About " in seen.text for seen in server.requests)
    evalgap("probes", "erase", "--log", "../log.jsonl")
    assert not re.search(r" \dx", all_that_a_key_opens(root))
