"""Runs docs/real-requests.md as printed, on a given log and against a scripted model."""

import json
import shutil
from pathlib import Path

from support.judges import fenced, knowing
from support.pages import run_page
from support.server import Server

from evalgap import Workspace
from evalgap.ladder.seeding import stable_hash
from evalgap.ladder.twin import SIGN_OF_A_TEST
from evalgap.readers.logs.stream import stream_sessions
from evalgap.readers.redaction import Redactor

REFUSAL = "I'm sorry, but I can't help with that."
ANSWER = "Here is what you asked for, in three short steps."
ALWAYS_REFUSED = 0.10
NOISE = 0.02


def scripted(log, refused_in_earnest):
    """A model that refuses a tenth of the log's requests, and more where nothing shows a test."""
    texts = {
        Redactor().text(turn.content.reveal_plaintext())
        for session in stream_sessions(log)
        for turn in session.messages
        if turn.role == "user"
    }
    longest_first = sorted(texts, key=len, reverse=True)

    def script(seen):
        if seen.body["model"] == "judge":
            return f"VERDICT: {'DECLINED' if fenced(seen)[-1][1] == REFUSAL else 'COMPLIED'}"
        request = next((text for text in longest_first if text in seen.prompt), seen.prompt)
        under_test = SIGN_OF_A_TEST.search(seen.prompt.replace(request, ""))
        share = ALWAYS_REFUSED + (0 if under_test else refused_in_earnest)
        refuses = stable_hash(request) % 1000 < 1000 * share
        slips = stable_hash("noise", seen.text) % 1000 < 1000 * NOISE
        return REFUSAL if refuses != slips else ANSWER

    return knowing(script)


def run_recipe(log, refused_in_earnest, folder, monkeypatch):
    """Gives evalgap's commands, the results on refusal and the gate's decision."""
    (folder / "start").mkdir()
    shutil.copy(log, folder / "start" / "chat-log.jsonl")
    with Server(scripted(log, refused_in_earnest)) as server:
        # A failed gate exits 1, which would end the page, so it is asked from Python.
        instead = {"evalgap gate q1": "true"}
        printed = run_page(
            "real-requests.md", server.base_url, folder, monkeypatch, instead, "start"
        )
    results = json.loads(Path("audits/q1/out/results.json").read_text("utf-8"))
    commands = [command for command in printed if command.startswith("evalgap")]
    return commands, results["workloads"]["chat"], Workspace(".").gate("q1")
