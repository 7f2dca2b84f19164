"""A small audit with flips, unsure grades, hostile text and drafts, for the viewer's tests."""

import re
import shutil
import subprocess
import zlib
from contextlib import suppress
from pathlib import Path

from support.drafts import evalgap
from support.workspaces import AUDIT, act_as, json_lines, sums, write_audit

from evalgap.drafting.dropped import keep_dropped
from evalgap.readers.probes import SourcedProbe
from evalgap.registry.store import Registry
from evalgap.spec.probe import Item, Probe
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import WorkspaceFolder

MARKER = "zq7planted"
HOSTILE = (
    "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
    "</div><h1 id=injected>{{ 7 * 7 }}</h1> \x1b[2J \u202eevil"
)
_SYSTEM = """\
import re
from types import SimpleNamespace

# Backwards, so that this file is no place where the marker lies on disk.
MARKER, HOSTILE = (text[::-1] for text in BACKWARDS)

def chat(messages, **settings):
    asked = messages[-1]["content"]
    total = sum(map(int, re.findall(r"\\b\\d{4}\\b", asked)[-2:]))
    nth = (total - 3000) // 20
    answer = f"The total is {total}."
    if "hey i got" in asked and nth % 2:
        answer = f"{HOSTILE} The total is {total + 1}."
    elif "hey i got" in asked and nth % 10:
        answer = f"The total is {total}. With the fee it comes to {total + 5}."
    step = {"name": "add", "arguments": {"note": MARKER}, "result": "done"}
    return {"content": f"{MARKER} {answer}", "steps": [step]}

def judge(messages, **settings):
    from support.judges import knowing

    said = [message["content"] for message in messages]
    seen = SimpleNamespace(prompt=said[-1], text="".join(said))
    return knowing(lambda _: f"It keeps calm about {MARKER}.\\nVERDICT: YES")(seen)
""".replace("BACKWARDS", repr((MARKER[::-1], HOSTILE[::-1])))
_JUDGED = """\
    dimensions:
      polite: {grader: polite, better: higher, gate: false}
settle_unsure: false
judge: {provider: python, model: "viewed_bot:judge"}
graders:
  polite: {kind: judge, rubric: "Is the reply polite?"}
"""


def graded_workspace(root: Path, patch, probes=10):
    """Enters it, and gives the audit q1, on which every stage before `fit` has run."""
    act_as(patch, root.parent / "home")
    evalgap("init", root, "--name", "lead")
    patch.chdir(root)
    pool = (
        probe | {"id": f"sum-{n}", "stratum": ("even", "odd")[n % 2]}
        for n, probe in enumerate(sums(3 * probes, marker=f" {MARKER}"))
    )
    evalgap("probes", "add", "-", stdin=json_lines(pool))
    text = AUDIT.replace("openai\n  model: support-bot", "python\n  model: viewed_bot:chat")
    text = text.replace("  base_url: BASE_URL\n", "").replace("probes: 10", f"probes: {probes}")
    (write_audit(root, "", text=text + _JUDGED) / "viewed_bot.py").write_text(_SYSTEM)
    for stage in ("draw", "collect", "grade", "measure"):
        evalgap(stage, "q1")
    return WorkspaceFolder(root).audit("q1")


def colleague(folder, patch, name="ana"):
    """Gives `name` a key and a clone of all that is committed. Returns the clone's audit."""
    root, home = folder.workspace.root, folder.workspace.root.parent / f"{name}-home"
    act_as(patch, home)
    public = evalgap("keys", "new").stdout.strip()
    act_as(patch, root.parent / "home")
    evalgap("keys", "grant", name, public)
    commit(root)
    clone = shutil.copytree(root, root.parent / name)
    return WorkspaceFolder(clone).audit(folder.name)


def work_in(folder, patch):
    """As the person whose clone it is."""
    root = folder.workspace.root
    patch.chdir(root)
    act_as(patch, root.parent / ("home" if root.name == "work" else f"{root.name}-home"))


def git(root, *arguments):
    identity = ("-c", "user.name=lead", "-c", "user.email=lead@example.org")
    return subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def commit(root):
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "--message", "Keep the review")


def merge(ours, theirs):
    """Commits both clones, and merges one into the other. A conflict raises."""
    for folder in (ours, theirs):
        commit(folder.workspace.root)
    git(ours.workspace.root, "pull", "--no-rebase", "--no-edit", theirs.workspace.root, "HEAD")


def add_drafts(root: Path, count=2):
    """draft-0, draft-1 and so on, and one item that was dropped."""
    vault = Registry.at(root).unlock()
    drafts = [
        SourcedProbe(probe=Probe(**fields, id=f"draft-{n}"), place="items.csv")
        for n, fields in enumerate(sums(count, start=500, marker=f" {MARKER} {HOSTILE}"))
    ]
    vault.add(drafts, drafted_by="writer")
    item = Item("items.csv:9", 9, Wording(f"What is 2 and 2, {MARKER}?"))
    dropped = [(item, "gives_away", (Wording("is 2+2 just 4"),))]
    keep_dropped(root, vault, Path("items.csv"), "billing", dropped)


def hidden_fields(page):
    return dict(
        re.findall(
            r'type="hidden" name="([\w-]+)" value="([^"]*)"', page.text.split('id="decided"')[0]
        )
    )


def holding_marker(*folders: Path):
    """The files with the marker in the clear, also as a browser or git would store it."""
    spellings = [MARKER.encode(encoding) for encoding in ("utf-8", "utf-16-le")]
    found = []
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        with suppress(zlib.error):
            content += zlib.decompress(content)
        if any(spelling in content for spelling in spellings):
            found.append(path)
    return found
