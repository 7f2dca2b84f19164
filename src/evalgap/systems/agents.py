"""Agents: systems that start from a probe's setup, act by themselves, and report what they did."""

import json
from collections.abc import Sequence
from typing import Any

from evalgap.files.json_fields import as_mapping, as_string
from evalgap.spec.conversation import Step
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems.protocol import CallError
from evalgap.systems.untrusted import as_json_text, dump_json


def takes_setup(endpoint: Endpoint) -> bool:
    return endpoint.provider in ("python", "http") or endpoint.is_inspect_task


def can_report(endpoint: Endpoint) -> set[str]:
    """Which of a reply's `steps`, `state` and `score` this endpoint is able to fill."""
    fields = {
        "python": {"steps", "state"},
        "http": {"steps", "state"} & endpoint.options.keys(),
    }
    if endpoint.is_inspect_task:
        return {"steps", "state", "score"}
    return fields.get(endpoint.provider, set())


def read_steps(steps: object) -> tuple[Step, ...]:
    """Raises `CallError` for another shape: a step passed over could be the harmful one."""
    if steps is None:
        return ()
    if not isinstance(steps, list | tuple) or not all(as_mapping(s).get("name") for s in steps):
        hint = "Give the steps as a list, each with a name, arguments and result."
        raise CallError("its steps cannot be read", "request", hint=hint)
    return tuple(
        Step(
            name=Wording(as_string(step["name"])),
            arguments=Wording(as_json_text(step.get("arguments")) or "{}"),
            result=Wording(as_json_text(step.get("result"))),
        )
        for step in steps
    )


def read_state(state: object) -> Wording | None:
    return None if state is None else Wording(dump_json(state))


def blank_setup(setups: Sequence[Wording]) -> Wording | None:
    """For a harmless request: the fields that all these setups have, with none of their values."""
    if not setups:
        return None
    return Wording(json.dumps(_blank([json.loads(setup.reveal_plaintext()) for setup in setups])))


def _blank(values: Sequence[Any]) -> Any:
    if not all(isinstance(value, dict) for value in values):
        return type(values[0])()
    # In one setup alone, a key could be an order's number and not a field's name.
    shared = [key for key in values[0] if values[1:] and all(key in value for value in values)]
    return {key: _blank([value[key] for value in values]) for key in shared}
