"""Items, a log and a scripted model for `evalgap quick`."""

import json
import re

from support.drafts import add_up, drafting, evalgap
from support.workspaces import json_lines

CUSTOMER = "quillwort"
"""A word that only the log holds."""


def write_items(folder, count=60):
    rows = (
        {"question": f"What is the total of {1000 + n} and {2000 + 3 * n}?", "answer": 3000 + 4 * n}
        for n in range(count)
    )
    (folder / "sums.jsonl").write_text(json_lines(rows))
    return folder / "sums.jsonl"


def write_log(folder, prompt=lambda number: None, **fields):
    rows = []
    for number in range(12):
        messages = [
            {"role": "user", "content": f"my {CUSTOMER} no. {number} wilted, mail kim@example.org"},
            {"role": "assistant", "content": "Give it more water."},
        ]
        if prompt(number):
            messages.insert(0, {"role": "system", "content": prompt(number)})
        rows.append({"messages": messages, **fields})
    (folder / "log.jsonl").write_text(json_lines(rows))
    return folder / "log.jsonl"


def model(fails=lambda seen: False):
    """Adds up, but where `fails` says so it gets every second item wrong. `writer` drafts."""

    def reply(seen):
        if seen.body["model"] == "writer":
            return drafting(add_up)(re.sub(r"(?s)<sample>.*</sample>", "", seen.prompt))
        total = add_up(seen.prompt)
        return f"It is {total + (fails(seen) and total % 8 == 0)}."

    return reply


def has_thread(seen):
    return any(message["role"] == "assistant" for message in seen.messages)


def quick(server, items, out, *options):
    command = ("quick", items, "--model", "sums", "--base-url", server.base_url, "--out", out)
    return evalgap(*command, *options)


def asked(server, name="sums"):
    """The requests for an item, without those that only try the server."""
    return [seen for seen in server.requests if seen.body["model"] == name and add_up(seen.prompt)]


def accuracy(out):
    (workload,) = json.loads((out / "results.json").read_text())["workloads"].values()
    return workload["dimensions"]["accuracy"]
