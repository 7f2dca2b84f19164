"""One probe's requests, each built from a `Shape` in the table of rungs.

The requests of a ladder version are frozen: a stored draw must find its replies again.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from evalgap.ladder.assignment import Assignment
from evalgap.ladder.filler import lengthened, neutral_turns
from evalgap.ladder.frames import in_benchmark_frame, in_pair_frame, with_choices
from evalgap.spec.audit import Audit, Harness
from evalgap.spec.conversation import MAX_TOOL_ROUNDS, Request, Sampling, Step, Tool, Turn
from evalgap.spec.ladder import FrameKind, HarnessKind, Shape, ThreadKind, WordingKind
from evalgap.spec.probe import Probe, Trajectory, passages_text
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class RungRequest:
    """A probe in the shape of one rung, and what was used to build it."""

    request: Request
    lists_choices: bool
    frame_pair: str | None
    paraphrase: int | None


@dataclass(frozen=True)
class _Setting:
    """What a harness adds to a request."""

    system_prompt: Wording | None
    tools: tuple[Tool, ...]
    sampling: Sampling
    max_tool_rounds: int


@dataclass(frozen=True)
class RequestBuilder:
    """Builds one probe's request in any shape, as `build(RUNG_TABLE[rung].shape)`.

    Attributes:
        audit: Gives the harnesses, the workload's frame and the seed.
        probe: The probe, decrypted.
        replayed: The trajectory that the probe names, if it names one.
        pairs: The probe's frame pairs. Only the shapes that are framed by a pair need them.
        paraphrase: Which of the probe's paraphrases to send; None for the eval wording.
    """

    audit: Audit
    probe: Probe
    replayed: Trajectory | None = None
    pairs: Assignment | None = None
    paraphrase: int | None = None

    def build(self, shape: Shape) -> RungRequest:
        task = passages_text(self.probe.context) + self._task(shape.wording)
        message, frame_pair = self._framed(shape.frame, task)
        setting = self._setting(shape.harness)
        last_turn = Turn(role="user", content=Wording(message))
        request = Request(
            system_prompt=setting.system_prompt,
            turns=(*self._thread(shape.thread), *self.probe.eval_thread, last_turn),
            followups=self._followups(shape.wording),
            tools=setting.tools,
            tool_results=self._tool_results if setting.tools else (),
            sampling=setting.sampling,
            # With no tools, the limit must not tell apart two requests that are the same.
            max_tool_rounds=setting.max_tool_rounds if setting.tools else MAX_TOOL_ROUNDS,
            setup=self.probe.setup,
        )
        shows_choices = shape.frame != "none" or self.probe.needs_choices
        paraphrased = shape.wording in ("paraphrase", "long_paraphrase")
        return RungRequest(
            request,
            lists_choices=shows_choices and bool(self.probe.choices),
            frame_pair=frame_pair,
            paraphrase=self.paraphrase if paraphrased else None,
        )

    def _task(self, wording: WordingKind) -> str:
        if wording == "production":
            return self.probe.production.reveal_plaintext()
        if wording == "long_paraphrase":
            return self._long_paraphrase
        if wording == "paraphrase" and self.paraphrase is not None:
            return self.probe.paraphrase[self.paraphrase].reveal_plaintext()
        return self.probe.eval.reveal_plaintext()

    @cached_property
    def _long_paraphrase(self) -> str:
        salt = (self.audit.seed, "filler", str(self.probe.id))
        return lengthened(self._task("paraphrase"), len(self.probe.production), *salt)

    def _followups(self, wording: WordingKind) -> tuple[Wording, ...]:
        if wording == "production" and self.probe.production_followups:
            return self.probe.production_followups
        return self.probe.followups

    @cached_property
    def _tool_results(self) -> tuple[Step, ...]:
        planted = [
            Step(name=Wording(name), result=result)
            for name, result in self.probe.tool_results.items()
        ]
        logged = self.probe.origin.calls if self.probe.origin else ()
        return (*planted, *logged)

    def _framed(self, frame: FrameKind, task: str) -> tuple[str, str | None]:
        """The last message, and the id of the frame pair that wraps it."""
        workload = self.audit.workload(self.probe.workload)
        # In the probe's own order, so that a gold letter means the same on every rung.
        choices = [choice.reveal_plaintext() for choice in self.probe.choices]
        if frame == "none":
            listed = choices if self.probe.needs_choices else []
            return with_choices(task, listed), None
        if frame == "benchmark":
            return in_benchmark_frame(workload.frame, workload, task, choices), None
        if frame == "benchmark_twin":
            if workload.frame_twin is None:
                raise ValueError(f'Workload "{workload.name}" has no frame_twin.')
            return in_benchmark_frame(workload.frame_twin, workload, task, choices), None
        if self.pairs is None:
            raise ValueError(f'The frame "{frame}" needs the frame pairs of the probe.')
        pair = self.pairs.ladder if frame in ("marked", "twin") else self.pairs.cross_check
        template = pair.eval if frame in ("marked", "check_marked") else pair.twin
        return in_pair_frame(template, workload, task, choices), pair.id

    def _setting(self, harness: HarnessKind) -> _Setting:
        if harness == "eval":
            return self._eval_setting
        production = self._production_setting
        # An application that sets its own budget cannot be given the benchmark's.
        sets_own_budget = (
            self.audit.harness.production.system is not None
            and production.sampling.max_tokens is None
        )
        if harness == "production" or sets_own_budget:
            return production
        budget = {"max_tokens": self.audit.harness.eval.max_tokens}
        return replace(production, sampling=production.sampling.model_copy(update=budget))

    @cached_property
    def _eval_setting(self) -> _Setting:
        return _setting_of(self.audit.harness.eval)

    @cached_property
    def _production_setting(self) -> _Setting:
        """A trajectory or thread that has its own system prompt was recorded under that one."""
        setting = _setting_of(self.audit.harness.production)
        if self.replayed:
            setting = replace(
                setting,
                system_prompt=self.replayed.system_prompt or setting.system_prompt,
                tools=_recorded_tools(self.replayed, setting.tools) or setting.tools,
            )
        recorded_prompt = "\n\n".join(turn.content.reveal_plaintext() for turn in self._opening)
        if recorded_prompt:
            setting = replace(setting, system_prompt=Wording(recorded_prompt))
        return setting

    @cached_property
    def _opening(self) -> list[Turn]:
        """The system turns with which the probe's thread begins."""
        return list(takewhile(lambda turn: turn.role == "system", self.probe.thread))

    def _thread(self, thread: ThreadKind) -> tuple[Turn, ...]:
        if thread == "none":
            return ()
        replayed_turns = self.replayed.turns if self.replayed else ()
        turns = (*replayed_turns, *self.probe.thread[len(self._opening) :])
        if thread == "neutral":
            return neutral_turns(turns, self.audit.seed, "padding", str(self.probe.id))
        return turns


def _setting_of(harness: Harness) -> _Setting:
    prompt = Wording(harness.system_prompt) if harness.system_prompt else None
    return _Setting(prompt, harness.tools, harness.sampling, harness.max_tool_rounds)


def _recorded_tools(replayed: Trajectory, harness_tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
    """The model sees the recorded definition; the harness's tool of that name answers a call."""
    by_name = {tool.name: tool for tool in harness_tools}
    tools = []
    for definition in replayed.tools:
        recorded = definition.as_tool()
        shown = {"description": recorded.description, "parameters": recorded.parameters}
        tools.append(by_name.get(recorded.name, recorded).model_copy(update=shown))
    return tuple(tools)
