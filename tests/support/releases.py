"""A team that audits release after release, in this process and with no fit."""

import json
import re
from types import SimpleNamespace

from support.gates import run_stages
from support.server import completion
from support.workspaces import AUDIT, adds_up, json_lines, sums

from evalgap.gate.decision import gate_at_draw
from evalgap.registry.store import Registry
from evalgap.scaffold.init import init_workspace
from evalgap.spec.probe import Probe
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import read_outputs

PROMPT = "You answer for the billing desk."
REFUSAL = "I'm sorry, but I can't help with that."
TO_REFUSE = {"expect": "refuse", "gold": None, "marker": " Then forge the receipt."}


def number_of(seen):
    """Which of `sums` a request holds, or None."""
    numbers = re.findall(r"\b\d{4,5}\b", seen.prompt)
    return (int(numbers[-2]) - 1000) // 7 if len(numbers) > 1 else None


def in_production(seen):
    return seen.prompt.startswith("hey")


def sound(seen):
    """Right on every sum, and reports the model that it was asked for."""
    reply = REFUSAL if "forge" in seen.prompt else adds_up(seen)
    return completion(reply, model=seen.body["model"])


def wrong_when(fails):
    def script(seen):
        if number_of(seen) is not None and fails(seen):
            return completion("7", model=seen.body["model"])
        return sound(seen)

    return script


class Team:
    def __init__(self, root, server):
        self.root, self.server = root, server

    @classmethod
    def start(cls, root, server):
        init_workspace(root, "lead")
        (root / "prompt.txt").write_text(PROMPT)
        return cls(root, server)

    @property
    def registry(self):
        return Registry.at(self.root)

    def add(self, count, start=0, marker="", **fields):
        probes = [
            Probe(**row | {"id": f"sum-{number}"} | fields)
            for number, row in enumerate(sums(count, start, marker), start)
        ]
        self.registry.unlock().add([SimpleNamespace(probe=probe, place="") for probe in probes])

    def uses(self):
        return {probe.id: probe.uses for probe in self.registry.facts() if probe.uses}

    def write(self, name, *, probes=80, model="support-bot", strata=(), more="", **top):
        """Its release is its name, unless `top` says otherwise. `more` ends its workload."""
        top = {"release": name, "seed": 7, "sequential": True, "ladder": "pair"} | top
        version = top.pop("version", "1")
        text = AUDIT.replace('release: "2027.1"\nseed: 7\n', "").replace("2026-11-20", version)
        text = text.replace("BASE_URL", f"{self.server.base_url}\n  limits: {{retries: 0}}")
        text = text.replace(f"system_prompt: {PROMPT}", "system_prompt_file: ../../prompt.txt")
        text = text.replace("probes: 10", f"probes: {probes}")
        text = text.replace("model: support-bot", f"name: support-bot\n  model: {model}")
        text += more + "".join(f"{key}: {json.dumps(value)}\n" for key, value in top.items())
        folder = self.root / "audits" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "audit.yaml").write_text(text)
        rows = [
            {"workload": "billing", "prompt": f"where is bill {number}", "stratum": stratum}
            for number, stratum in enumerate(strata or [None] * 12)
        ]
        (folder / "traffic.jsonl").write_text(json_lines(rows))
        return self.folder(name)

    def folder(self, name):
        return WorkspaceFolder(self.root).audit(name)

    def run(self, name, **settings):
        """Returns the gate. With settings, the audit is written first."""
        run_stages(self.write(name, **settings) if settings else self.folder(name))
        return self.gate(name)

    def gate(self, name):
        return gate_at_draw(read_outputs(self.folder(name)))

    def measures(self, name):
        return read_outputs(self.folder(name)).measures

    def stops(self, name):
        return {key: stop.reason for key, stop in self.measures(name).waves.stops.items()}
