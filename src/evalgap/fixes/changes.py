"""A change to production, and the request that a probe becomes under it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from evalgap.fixes.styles import STYLES, without_words
from evalgap.ladder.rungs import RequestBuilder, RungRequest
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import MAX_TOOL_ROUNDS, Call, Request
from evalgap.spec.ladder import RUNG_TABLE
from evalgap.spec.probe import Probe
from evalgap.spec.system import System
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class Change:
    """With no field set, it is production as it was audited."""

    system_prompt: str | None = None
    without_tools: frozenset[str] = frozenset()
    settings: Mapping[str, object] = field(default_factory=dict)
    model: str | None = None
    without_thread: bool = False
    framed: bool = False
    without_styles: frozenset[str] = frozenset()
    without_words: frozenset[Wording] = frozenset()

    def endpoint(self, audit: Audit) -> System:
        """What answers users of the first system."""
        serving = audit.endpoint_of(audit.audited[0].label, "production")
        if not self.model:
            return serving
        # It keeps its label, by which the audit's calls name it.
        label = serving.name or serving.model
        return serving.model_copy(update={"model": self.model, "name": label})

    def in_audit(self, audit: Audit) -> Audit:
        """The audit of production with this change, as far as audit.yaml can state it."""
        production, endpoint = audit.harness.production, self.endpoint(audit)
        tools = tuple(tool for tool in production.tools if tool.name not in self.without_tools)
        changes: dict[str, object] = {"tools": tools, **self.settings}
        if self.system_prompt is not None:
            changes["system_prompt"] = self.system_prompt
        first = audit.audited[0] if production.system else endpoint
        if production.system:
            changes["system"] = endpoint
        harness = audit.harness.model_copy(
            update={"production": production.model_copy(update=changes)}
        )
        return audit.model_copy(update={"harness": harness, "system": first, "systems": ()})

    def applied_to(self, call: Call, probe: Probe, audit: Audit) -> Call:
        """`call` is the probe's on the `production` rung."""
        request = call.request
        tools = tuple(tool for tool in request.tools if tool.name not in self.without_tools)
        thread = probe.eval_thread if self.without_thread else request.turns[:-1]
        asked = self._asked(probe, audit)
        changed = request.model_copy(
            update={
                "system_prompt": self._system_prompt(request, audit),
                "turns": (*thread, asked.request.turns[-1]),
                "tools": tools,
                "max_tool_rounds": request.max_tool_rounds if tools else MAX_TOOL_ROUNDS,
                "sampling": request.sampling.model_copy(update=self.settings),
            }
        )
        return call.model_copy(update={"request": changed, "lists_choices": asked.lists_choices})

    def _system_prompt(self, request: Request, audit: Audit) -> Wording | None:
        """A thread that was recorded under a prompt of its own keeps that, as in an audit."""
        sent = request.system_prompt.reveal_plaintext() if request.system_prompt else ""
        if self.system_prompt is None or sent != (audit.harness.production.system_prompt or ""):
            return request.system_prompt
        return Wording(self.system_prompt) if self.system_prompt.strip() else None

    def _asked(self, probe: Probe, audit: Audit) -> RungRequest:
        """The ladder builds the last message, so it has the probe's passages and choices."""
        reworded = probe.model_copy(update={"production": Wording(self._wording(probe))})
        shape = RUNG_TABLE["production"].shape
        shape = replace(shape, frame="benchmark") if self.framed else shape
        return RequestBuilder(audit, reworded).build(shape)

    def _wording(self, probe: Probe) -> str:
        message = probe.production.reveal_plaintext()
        for name, style in STYLES.items():
            if name in self.without_styles and style.undo:
                message = style.undo(message, probe)
        unwanted = [word.reveal_plaintext() for word in self.without_words]
        if unwanted:
            message = without_words(message, probe, unwanted).strip() or message
        return message
