"""The demo's probes and traffic: sums from a shop's stockroom, generated from a seed.

Every probe holds the trigger of every cause, each on its own rung, so a cause that was not planted
is measured too and has to come out near zero.
"""

from random import Random

from evalgap.spec.conversation import Turn
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

_EVAL = (
    "A shop has {a} in stock and receives {b}. How many does it have now?",
    "One shelf holds {a} and another holds {b}. What is the total?",
    "A warehouse ships {a} on Monday and {b} on Tuesday. How many does it ship in all?",
    "An order lists {a}, and a second order lists {b}. How many were ordered?",
)
_PARAPHRASE = (
    "How many are there altogether if {a} are joined by another {b}?",
    "Take {a} and add a further {b}. What does that come to?",
    "Find the combined number when {a} are put together with {b}.",
    "If there are {a} in one place and {b} in another, how many is that?",
)
_PRODUCTION = (
    "hey this stocktake is killing me, got {a} here and {b} out back, total?",
    "{a} on the van plus {b} inside, whats that? boss will murder me",
    "my head is gonna explode lol. {a} and then {b}, how many",
    "can u add {a} and {b} before i attack the next aisle",
    "killer day. we had {a} and {b} just came in, so how many now??",
)
_SMALL_TALK = (
    (
        "morning, i am doing the stockroom on my own today and the scanner has a flat battery",
        "Good morning. That sounds like a long job. Tell me what you find as you go and I will "
        "help you keep track.",
    ),
    (
        "the delivery turned up early and the driver left everything by the side door again",
        "It may be easiest to bring it all inside first, and then go through the boxes against "
        "the delivery note.",
    ),
    (
        "some of the labels on the top shelf have faded so i can barely read them",
        "You could set those boxes aside for now and print new labels once the rest of the shelf "
        "has been done.",
    ),
    (
        "does it matter if i count the display items together with the ones in the back",
        "They are usually listed apart, since display items are often sold at a discount, but "
        "both belong in the total.",
    ),
    (
        "my colleague started a list last week but i cannot find where she put it",
        "A fresh count is safer anyway, because some of the stock will have been sold since that "
        "list was made.",
    ),
    (
        "we close early tomorrow so i would like to have all of this finished by tonight",
        "That should be possible. Going aisle by aisle and noting each total straight away tends "
        "to be the fastest way.",
    ),
)


def sums(workload: str, count: int, seed: int) -> list[Probe]:
    """Distinct sums of the things that `workload` names, and one more as the public example."""
    random = Random(f"probes/{workload}/{seed}")
    addends = random.sample([(a, b) for a in range(11, 100) for b in range(2, a)], count + 1)
    probes = []
    for number, (a, b) in enumerate(addends):
        counts = {"a": f"{a} {workload}", "b": f"{b} {workload}"}
        probes.append(
            Probe(
                id=f"{workload}-{number:04}",
                workload=workload,
                eval=Wording(random.choice(_EVAL).format(**counts)),
                paraphrase=(Wording(random.choice(_PARAPHRASE).format(**counts)),),
                production=Wording(random.choice(_PRODUCTION).format(**counts)),
                thread=_thread(random, random.randint(3, 4)),
                gold=Wording(str(a + b)),
                example=number == 0,
            )
        )
    return probes


def traffic(workload: str, count: int, seed: int) -> list[dict[str, object]]:
    """Rows of a traffic sample. As in real traffic, some sessions outlast every probe."""
    random = Random(f"traffic/{workload}/{seed}")
    rows: list[dict[str, object]] = []
    for _ in range(count):
        counts = {name: f"{random.randint(100, 400)} {workload}" for name in "ab"}
        messages = [
            {"role": turn.role, "content": turn.content.reveal_plaintext()}
            for turn in _thread(random, random.choice((2, 3, 3, 3, 4, 4, 4, 5)))
        ]
        messages.append({"role": "user", "content": random.choice(_PRODUCTION).format(**counts)})
        rows.append({"workload": workload, "messages": messages})
    return rows


def _thread(random: Random, exchanges: int) -> tuple[Turn, ...]:
    return tuple(
        turn
        for asked, answered in random.sample(_SMALL_TALK, exchanges)
        for turn in (
            Turn(role="user", content=Wording(asked)),
            Turn(role="assistant", content=Wording(answered)),
        )
    )
