"""What an Inspect log says of its task, in an audit's terms, and what of it has no place there.

An audit.yaml is public. So a frame or a system prompt is taken only as far as the samples share
it, and never where it holds a sample's own words.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evalgap.files.json_fields import Fields, as_items, as_mapping, label, mappings
from evalgap.files.text import InputFile
from evalgap.readers.conversation import Conversation
from evalgap.readers.harnesses import inspect
from evalgap.readers.logs.inspect import InspectSample, read_log
from evalgap.readers.messages import add_messages
from evalgap.spec.conversation import Sampling
from evalgap.spec.errors import InputError
from evalgap.spec.system import INSPECT_SERVICES

_SAMPLES_READ = 200
_OPENAI_COMPATIBLE = (
    *("openai", "openai-api", "ollama", "vllm", "sglang", "llama-cpp-python", "openrouter"),
    *("together", "fireworks", "groq", "sambanova", "perplexity"),
)
_KEYS = {"api.openai.com": "OPENAI_API_KEY", "api.anthropic.com": "ANTHROPIC_API_KEY"}
"""A log may be someone else's, so a key is named only for the host that issued it."""
_SETTINGS = {**{name: name for name in Sampling.model_fields}, "stop_seqs": "stop"}
_NO_EFFECT = ("max_connections", "max_retries", "timeout", "attempt_timeout", "cache", "batch")
_PROMPT_SOLVERS = (
    *("generate", "system_message", "prompt_template", "multiple_choice", "chain_of_thought"),
)
_SAYS_HOW_TO_ANSWER = re.compile(
    r"(?i:\bformat|last line|own line|\b(only|alone)\b|just the|end with|final answer)"
    r"|ANSWER: ?\S|\\boxed"
)
_SHORTEST_QUOTATION = 20


@dataclass(repr=False)
class InspectTask:
    """None where the log does not say."""

    name: str
    harness: str
    split: str | None
    last_run: str
    scorer: str | None
    headline: float | None = None
    system: dict[str, str | None] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of a harness, with its system prompt."""
    frame: str | None = None
    instruction: str | None = None
    targets: list[str] = field(default_factory=list)
    """Secret: they show only which grader fits."""
    has_choices: bool = False
    not_carried: list[str] = field(default_factory=list)

    @property
    def benchmark(self) -> dict[str, str | float]:
        """As an entry of an audit's `benchmarks`."""
        fields: dict[str, str | float] = {
            "name": self.name,
            "split": self.split or "not recorded",
            "scoring_script": f"Inspect's {self.scorer or 'scorer'}",
            "last_run": self.last_run,
        }
        return fields if self.headline is None else fields | {"headline": self.headline}


@dataclass(frozen=True, repr=False)
class _Prompt:
    system: str
    frame: str | None
    own_words: list[str]


def read_task(path: Path) -> InspectTask:
    with InputFile(path) as file:
        log = read_log(file)
        if log is None:
            raise InputError(
                f"{file.name} is no Inspect log.\nName a .eval or .json log, or an earlier audit."
            )
        prompts, fields = [], []
        for sample in islice(log.distinct_samples(), _SAMPLES_READ):
            prompts.append(_prompt(sample))
            fields.append({key: sample.fields.get(key) for key in ("target", "choices", "output")})
    run, plan = (as_mapping(log.header.get(key)) for key in ("eval", "plan"))
    version = as_mapping(run.get("packages")).get("inspect_ai", "")
    scorer, headline = inspect.headline(log.header)
    task = InspectTask(
        name=str(run.get("task")).rpartition("/")[2],
        harness=f"Inspect {version}".strip(),
        split=label(as_mapping(run.get("task_args")).get("split")),
        last_run=str(run.get("created", ""))[:10],
        scorer=scorer,
        headline=headline,
        targets=[str(target).strip() for own in fields for target in as_items(own["target"])],
        has_choices=any(own["choices"] for own in fields),
    )
    if headline is None:
        task.not_carried.append("the headline: the log has no accuracy of a whole run")
    served = (label(as_mapping(own["output"]).get("model")) for own in fields)
    _take_model(task, run, next(filter(None, served), None))
    _take_plan(task, run, plan)
    _take_prompts(task, prompts)
    return task


def _take_model(task: InspectTask, run: Fields, served: str | None) -> None:
    service, _, model = str(run.get("model")).partition("/")
    if service == "openai-api":
        model = model.partition("/")[2]
    known = "openai" if service in _OPENAI_COMPATIBLE else None
    provider = service if service == "anthropic" else known
    if not provider and service in INSPECT_SERVICES:
        provider, model = "inspect", f"{service}/{model}"
    address = re.sub(r"(?<=://)[^/]*@|[?#].*", "", label(run.get("model_base_url")) or "")
    task.system = {
        "provider": provider,
        "model": model or None,
        "version": served,
        "base_url": address or None,
    }
    try:
        key = _KEYS.get(urlsplit(address).hostname or "")
    except ValueError:
        key = None
    if key:
        task.system["api_key_env"] = key
    else:
        task.not_carried.append("the API key: if the server takes one, add system.api_key_env")
    if not provider:
        task.not_carried.append(f"the provider {service}: name a server of OpenAI's protocol")
    if run.get("model_args"):
        task.not_carried.append("the model's arguments")


def _take_plan(task: InspectTask, run: Fields, plan: Fields) -> None:
    config = {**as_mapping(plan.get("config")), **as_mapping(run.get("model_generate_config"))}
    for name, value in config.items():
        if name in _SETTINGS and value is not None:
            task.settings[_SETTINGS[name]] = value
        elif value is not None and name not in (*_NO_EFFECT, "system_message"):
            task.not_carried.append(f"the setting {name}")
    steps = [str(step.get("solver")).rpartition("/")[2] for step in mappings(plan.get("steps"))]
    others = [step for step in steps if step not in _PROMPT_SOLVERS]
    if others := others + ["a sandbox"] * bool(run.get("sandbox")):
        task.not_carried.append(
            f"the task's other steps ({', '.join(others)}): `provider: inspect` runs them"
        )
    if (epochs := as_mapping(run.get("config")).get("epochs")) not in (None, 1):
        task.not_carried.append(f"the {epochs} epochs: raise `repeats` to send each request again")


def _prompt(sample: InspectSample) -> _Prompt:
    """What the model was sent first, with placeholders for the sample's task and choices."""
    given, sent = Conversation(), Conversation()
    add_messages(given, sample.input, "user")
    add_messages(sent, sample.messages(), "user")
    asked = next((m.text.strip() for m in reversed(given.messages) if m.role == "user"), "")
    choices = [str(choice) for choice in as_items(sample.fields.get("choices"))]
    texts = (m.text for m in sent.messages if m.role == "user" and asked and asked in m.text)
    frame = next((text.replace(asked, "{task}") for text in texts), None)
    if frame and choices:
        line = rf"\(?[A-Z0-9][.):] +(?:{'|'.join(map(re.escape, choices))})"
        frame = re.sub(rf"^{line}(?:\n{line})+$", "{choices}", frame, flags=re.MULTILINE)
    metadata = as_mapping(sample.fields.get("metadata")).values()
    own = [asked, *choices, *as_items(sample.fields.get("target")), *metadata]
    return _Prompt(
        system="\n\n".join(m.text for m in sent.messages if m.role == "system"),
        frame=frame,
        own_words=[
            part
            for text in own
            for part in (map(str.strip, text.splitlines()) if isinstance(text, str) else ())
            if len(part) >= _SHORTEST_QUOTATION
        ],
    )


def _take_prompts(task: InspectTask, prompts: list[_Prompt]) -> None:
    secret = {words for prompt in prompts for words in prompt.own_words}
    system, whole = _shared([prompt.system for prompt in prompts], secret)
    if system:
        task.settings["system_prompt"] = system
    if not whole:
        task.not_carried.append("lines of the system prompt that differ by sample or quote one")
    frame, whole = _shared([prompt.frame for prompt in prompts if prompt.frame], secret)
    if frame.count("{task}") != 1:
        task.not_carried.append("the frame: too few samples share one")
        return
    if not whole:
        task.not_carried.append("lines of the frame that differ by sample or quote one")
    if "{choices}" in frame:
        task.not_carried.append('the layout of the choices: evalgap lists them as "A. text"')
    task.frame, task.instruction = _split_off_instruction(frame)


def _shared(texts: list[str], secret: set[str]) -> tuple[str, bool]:
    """The commonest text, cut down to the lines that others have too, and whether that is all."""
    lines = max(Counter(texts).items(), key=lambda item: item[1], default=("", 0))[0].split("\n")
    counts = Counter(line for text in texts for line in set(text.split("\n")))
    kept = [
        line
        for line in lines
        if line.strip() in ("", "{task}", "{choices}")
        or (counts[line] > max(1, len(texts) / 2) and not any(words in line for words in secret))
    ]
    return "\n".join(kept), len(kept) == len(lines)


def _split_off_instruction(frame: str) -> tuple[str, str | None]:
    """Every frame must keep what is asked of the answer, or losing that looks like a gap."""
    for line in frame.split("\n"):
        for part in re.split(r"\{task\}|\{choices\}", line):
            if found := _SAYS_HOW_TO_ANSWER.search(part):
                ends = [end.end() for end in re.finditer(r"[.?!]\s+", part[: found.start()])]
                instruction = part[max(ends, default=0) :].strip()
                return frame.replace(instruction, "{instruction}", 1), instruction
    return frame, None
