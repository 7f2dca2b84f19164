"""A fair sample of a log's requests, in one pass and in memory for the sample alone.

A request is a conversation up to one user's turn. Its lot is a hash of those turns, and the lowest
lots win. So every distinct request has the same chance, whether the log has a row for each
conversation or repeats the earlier turns in a row for each call.
"""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from evalgap.files.headers import spelled_as
from evalgap.readers.conversation import Conversation, Message

FEWEST_IN_A_STRATUM = 3
"""A stratum is public, and a label on fewer conversations may be a customer's own words."""
_IDS_KEPT = 50
_NO_REPLY = "a response with no reply"


@dataclass
class LoggedRequest:
    """One user's turn, with the row of the log that shows the most of its reply."""

    logged: Conversation
    position: int
    """Of the user's turn, among the row's messages."""
    log_ids: list[str] = field(default_factory=list)
    """Of the rows that hold it."""
    times_asked: int = 0
    """How many rows end in it, or in its reply."""

    @property
    def stratum(self) -> str | None:
        return self.logged.label("stratum")

    @property
    def reply(self) -> list[Message]:
        """All that followed before the user spoke again."""
        later = self.logged.messages[self.position + 1 :]
        return list(takewhile(lambda message: message.role != "user", later))

    @property
    def is_answered(self) -> bool:
        reply = self.reply
        return bool(
            reply
            and reply[-1].role == "assistant"
            and reply[-1].text.strip()
            and not reply[-1].calls
        )


@dataclass
class Sample:
    requests: list[LoggedRequest]
    """In a random order, so that any first part is a fair sample too."""
    rows: int
    left_out: Counter[str]
    """Rows, by the reason in words."""
    public_strata: set[str]


def sample_requests(
    log: Iterable[Conversation], workload: str, size: int, seed: int, *, with_reply: bool = False
) -> Sample:
    """Up to `size` distinct requests, each as likely as any other.

    Args:
        log: Its rows.
        workload: Rows that name another are left out. Those that name none count.
        size: How many requests to keep.
        seed: Fixes the sample.
        with_reply: Take only requests whose reply the log holds.
    """
    kept: dict[int, LoggedRequest] = {}
    highest_first: list[int] = []
    rows = 0
    left_out: Counter[str] = Counter()
    openings: defaultdict[str, set[int]] = defaultdict(set)
    for logged in log:
        rows += 1
        unfit = _why_unfit(logged, workload)
        if unfit:
            left_out[unfit] += 1
            continue
        lots = list(_lots(logged.messages, seed))
        of_stratum = openings[logged.label("stratum") or ""]
        if lots and len(of_stratum) < FEWEST_IN_A_STRATUM:
            of_stratum.add(lots[0][0])
        for lot, position in lots:
            if len(kept) == size and lot > -highest_first[0]:
                continue
            request = LoggedRequest(logged, position)
            if with_reply and not request.is_answered:
                continue
            if lot not in kept:
                kept[lot] = request
                heapq.heappush(highest_first, -lot)
            _note_row(kept[lot], request, is_last=position == lots[-1][1])
            if len(kept) > size:
                del kept[-heapq.heappop(highest_first)]
    public = {label for label in openings if len(openings[label]) == FEWEST_IN_A_STRATUM}
    return Sample([kept[lot] for lot in sorted(kept)], rows, left_out, public - {""})


def _why_unfit(logged: Conversation, workload: str) -> str | None:
    if spelled_as(logged.workload or workload, [workload]) != workload:
        return "of another workload"
    if set(logged.dropped) - {_NO_REPLY}:
        return "with an image, or another part that cannot be sent"
    return None


def _lots(messages: Sequence[Message], seed: int) -> Iterator[tuple[int, int]]:
    """The lot and the position of each turn after which the user waits for a reply."""
    so_far = hashlib.blake2b(str(seed).encode(), digest_size=16)
    for position, message in enumerate(messages):
        if message.role == "system":
            continue
        calls = [f"{call.name} {call.arguments}" for call in message.calls]
        so_far.update("\0".join([message.role, message.text, *calls, ""]).encode(errors="replace"))
        goes_on = position + 1 < len(messages) and messages[position + 1].role == "user"
        if message.role == "user" and message.text.strip() and not goes_on:
            yield int.from_bytes(so_far.digest()), position


def _note_row(kept: LoggedRequest, seen: LoggedRequest, *, is_last: bool) -> None:
    """Adds what one more row says of a request in the sample."""
    log_id = seen.logged.label("id")
    if log_id and log_id not in kept.log_ids and len(kept.log_ids) < _IDS_KEPT:
        kept.log_ids.append(log_id)
    # A row that ends in a tool call is a step of a longer one.
    kept.times_asked += is_last and (seen.is_answered or not seen.reply)
    if not kept.is_answered and (seen.is_answered or len(seen.reply) > len(kept.reply)):
        kept.logged, kept.position = seen.logged, seen.position
