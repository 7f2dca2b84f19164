"""A scripted drafting model, and evalgap's commands run in this process."""

import csv
import re

from typer.testing import CliRunner

from evalgap.cli.app import app


def evalgap(*arguments, stdin=None):
    words = [str(word) for word in arguments]
    result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def enter_new_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "key"))
    evalgap("init", tmp_path / "workspace", "--name", "lead")
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path / "workspace"


def scores_of(folder):
    with (folder / "out" / "scores.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def between(tag, text):
    found = re.search(rf"<{tag}>\n(.*?)\n</{tag}>", text, re.S)
    return found and found[1]


def backwards(text):
    """The same words, so that a script can still solve it, and yet no near copy."""
    return " ".join(reversed(text.split()))


def asks(prompt, task):
    """Whether the prompt holds the task in one of `rewritten`'s wordings."""
    return any(text.lower() in prompt.lower() for text in (task, backwards(task)))


def rewritten(task):
    return {
        "eval": f"Determine the following. {task}",
        "paraphrase": f"Put another way: {task}",
        "unfamiliar": f"Pray enlighten me. {task}",
        "production": f"hiya {backwards(task.lower())}",
    }


def drafting(solve, write=rewritten, verdict=lambda prompt: "same"):
    """Takes a prompt of any kind to a reply. `write` gives wordings by tag, or a whole reply."""

    def reply(prompt):
        if task := between("task", prompt):
            written = write(task)
            if isinstance(written, str):
                return written
            return "".join(f"<{tag}>{text}</{tag}>" for tag, text in written.items())
        if "<second>" in prompt:
            return f"<verdict>{verdict(prompt)}</verdict>"
        return f"The answer is {solve(prompt)}."

    return reply


def add_up(prompt):
    return sum(map(int, re.findall(r"\b\d{4}\b", prompt)))
