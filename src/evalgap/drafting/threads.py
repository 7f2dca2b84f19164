"""Real conversations as threads, so that a task can be asked at the end of one.

Whatever leaves this module has been redacted.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from evalgap.drafting.replay import trajectory_of
from evalgap.files.headers import spelled_as
from evalgap.ladder.seeding import shuffled
from evalgap.readers.redaction import Redactor
from evalgap.readers.traffic import stratified
from evalgap.spec.conversation import Session, ToolDefinition, Turn
from evalgap.spec.probe import Trajectory
from evalgap.spec.wording import Wording
from evalgap.workspace.traffic import open_sessions

_SESSIONS_SAMPLED = 1000


@dataclass(frozen=True)
class Conversations:
    sessions: list[Session]
    answered: list[Trajectory]
    """Those in which the assistant answers a user, each cut after its last answer."""

    @classmethod
    def sampled(
        cls, log: Path, workload: str, seed: int, turns: int | None = None
    ) -> "Conversations":
        """A random sample of a log, filed under the workload.

        Args:
            log: In any format that evalgap reads, sealed or not.
            workload: Where the log names it, the rows of other workloads are left out.
            seed: Fixes the sample.
            turns: Keep at most so many of each conversation's first turns in its thread.
        """
        redactor = Redactor()
        clean = [redactor.session(session) for session in _sample(log, workload, seed)]
        trajectories = (trajectory_of(session, session, turns) for session in clean)
        return cls(clean, list(dict.fromkeys(filter(None, trajectories))))

    @property
    def shared_prompt(self) -> Wording | None:
        """The system prompt of most of the log, which is the product's and no customer's."""
        prompts = Counter(session.system_prompt for session in self.sessions)
        for prompt, count in prompts.most_common(1):
            if count > max(1, len(self.sessions) / 2):
                return prompt
        return None

    @property
    def tools(self) -> list[ToolDefinition]:
        """Every tool that the log defines or calls. The first definition of a name stands."""
        by_name: dict[str, ToolDefinition] = {}
        for session in self.sessions:
            # A request that was never answered still shows what the product offers.
            for tool in session.tools:
                by_name.setdefault(tool.name, tool)
        for trajectory in self.answered:
            for tool in trajectory.tools:
                by_name.setdefault(tool.name, tool)
        return list(by_name.values())

    @property
    def openings(self) -> list[Wording]:
        """Each conversation's first message from a user, which stands alone as a probe must."""
        openings = []
        for session in self.sessions:
            messages = [turn.content for turn in session.messages if turn.role == "user"]
            if messages and messages[0].reveal_plaintext().strip():
                openings.append(messages[0])
        return list(dict.fromkeys(openings))

    def threads(self, count: int, seed: int, *, own_prompts: bool) -> list[tuple[Turn, ...]]:
        """Dealt at random and evenly. Each is empty if the log has no answered conversation.

        Args:
            count: How many to deal.
            seed: Fixes the deal.
            own_prompts: Open a thread with its system prompt, where that is not the shared one.
        """
        shared = self.shared_prompt
        order = shuffled(list(range(len(self.answered))), str, seed, "threads")
        threads: list[tuple[Turn, ...]] = []
        for position in order:
            trajectory = self.answered[position]
            prompt = trajectory.system_prompt
            if own_prompts and prompt and prompt != shared:
                threads.append((Turn(role="system", content=prompt), *trajectory.turns))
            else:
                threads.append(trajectory.turns)
        return _dealt(threads or [()], count)


def _sample(log: Path, workload: str, seed: int) -> list[Session]:
    def is_ours(session: Session) -> bool:
        return spelled_as(session.workload or "", [workload]) == workload

    # By workload, so that a small one is not lost from the sample.
    grouped = ((workload if is_ours(row) else "", row) for row in open_sessions(log))
    sample = stratified(grouped, _SESSIONS_SAMPLED, seed)
    if any(map(is_ours, sample)):
        sample = [session for session in sample if is_ours(session) or not session.workload]
    return [session.model_copy(update={"workload": workload}) for session in sample]


def _dealt(threads: Sequence[tuple[Turn, ...]], count: int) -> list[tuple[Turn, ...]]:
    return [thread for thread, _ in zip(cycle(threads), range(count), strict=False)]
