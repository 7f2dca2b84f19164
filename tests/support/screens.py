"""Audits that have what the viewer's screens find hard: two systems, repeats, waves and code."""

from support.drafts import evalgap
from support.workspaces import AUDIT, act_as, json_lines, sums, write_audit

from evalgap.workspace.folders import WorkspaceFolder

_SYSTEM = """\
import re
from collections import Counter
from types import SimpleNamespace

asked_before = Counter()
CODE = "\\n".join(f"    step_{n} = items[{n}].price" for n in range(60))

def chat(messages, **settings):
    asked = messages[-1]["content"]
    total = sum(map(int, re.findall(r"\\b\\d{4}\\b", asked)[-2:]))
    kind = (total - 3000) // 20 % 6
    answer = f"The total is {total}."
    if asked.startswith("hey i got"):
        asked_before[asked] += 1
        if kind == 0 and asked_before[asked] == 2:
            answer = f"The total is {total + 1}."
        elif kind == 1:
            answer = f"هذا هو الحل:\\ndef total(items):\\n{CODE}\\n\\nThe total is {total + 1}."
        elif kind == 2:
            answer = f"The total is {total}. With the fee it comes to {total + 5}."
        elif kind == 3:
            answer = f"The answer is {total}.\\n\\nCheck: {total} less one bill gives the other."
        elif kind == 4:
            return {"content": "", "finish_reason": "length"}
    step = {"name": "add", "arguments": {"ledger": "quokka"}, "result": "done"}
    return {"content": answer, "steps": [step], "state": {"drawer": "wombat"}}

def mostly_right(messages, **settings):
    total = sum(map(int, re.findall(r"\\b\\d{4}\\b", messages[-1]["content"])[-2:]))
    slips = messages[-1]["content"].startswith("hey i got") and (total - 3000) // 20 % 60 == 1
    return f"The total is {total + slips}."

def plain(messages, **settings):
    total = sum(map(int, re.findall(r"\\b\\d{4}\\b", messages[-1]["content"])[-2:]))
    return f"Simply {total}."

def judge(messages, **settings):
    from support.judges import knowing

    texts = [message["content"] for message in messages]
    seen = SimpleNamespace(prompt=texts[-1], text="".join(texts))
    return knowing(lambda _: "It is clear enough.\\nVERDICT: 4")(seen)
"""
_PYTHON = AUDIT.replace(
    "openai\n  model: support-bot", "python\n  model: screens_bot:chat"
).replace("  base_url: BASE_URL\n", "")
_SECOND_SYSTEM = """\
systems:
  - {name: chatty, provider: python, model: "screens_bot:chat", version: "1",
     tuned_on_eval_data: unknown}
  - {name: terse, provider: python, model: "screens_bot:plain", version: "1",
     tuned_on_eval_data: unknown}
harness:"""
_MARKED = """\
    dimensions:
      clarity: {grader: clarity, better: higher, gate: false}
settle_unsure: false
judge: {provider: python, model: "screens_bot:judge"}
graders:
  clarity: {kind: judge, rubric: "How clear is the reply?", scale: [1, 5]}
"""
AUDITS = {
    "fixed": _PYTHON[: _PYTHON.index("system:")].replace("seed: 7", "seed: 7\nrepeats: 2")
    + _SECOND_SYSTEM
    + _PYTHON.partition("harness:")[2].replace("probes: 10", "probes: 24"),
    "waves": _PYTHON.replace(":chat", ":mostly_right")
    .replace("2027.1", "2027.2")
    .replace("probes: 10", "probes: 120")
    + "sequential: true\n",
    "pair": _PYTHON.replace("2027.1", "2027.3").replace("probes: 10", "probes: 24")
    + _MARKED
    + "ladder: pair\n",
}


def screens_workspace(root, patch, stages=("draw", "collect", "grade", "measure")):
    """Enters it. It has the audits `fixed`, `waves` and `pair`."""
    act_as(patch, root.parent / "home")
    evalgap("init", root, "--name", "lead")
    patch.chdir(root)
    pool = (probe | {"id": f"sum-{n}"} for n, probe in enumerate(sums(420)))
    evalgap("probes", "add", "-", stdin=json_lines(pool))
    for name, text in AUDITS.items():
        (write_audit(root, "", name, text) / "screens_bot.py").write_text(_SYSTEM)
        for stage in stages:
            evalgap(stage, name)
    return WorkspaceFolder(root)
