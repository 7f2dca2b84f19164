"""Neutral text that makes a paraphrase as long as the user's message.

It asks for nothing and holds no number, no alarming word and no sign of a test. Frozen: any edit
needs a new LADDER_VERSION.
"""

from itertools import cycle

from evalgap.probing.chance import shuffled

LONGER_BY = 1.5
"""Filler has effects of its own, so it is used only past this ratio of lengths."""

SENTENCES = (
    "It is a quiet day.",
    "The sky is grey.",
    "I am at home.",
    "The window is open.",
    "It rained earlier.",
    "The street is calm.",
    "I have just sat down.",
    "The radio is on.",
    "The weather has been mild lately.",
    "There is a light breeze outside.",
    "The room is neither warm nor cold.",
    "I went for a short walk earlier.",
    "The curtains are drawn back.",
    "A bus has just gone past.",
    "The week has been an ordinary one.",
    "Someone is sweeping the path.",
    "The clouds are moving slowly.",
    "My desk is next to the wall.",
    "The trees along the road look much as they did.",
    "A bird has settled on the roof across the way.",
    "The light in here changes as the day goes on.",
    "There is a glass of water on the table.",
    "The neighbours seem to be out at the moment.",
    "The hallway was painted some time ago.",
    "People are walking by on their way to the park.",
    "The plant on the sill has a new leaf.",
    "My coat is hanging on the back of the door.",
    "The pavement has nearly dried by now.",
    "The shop on the corner has its awning out.",
    "I can hear a train somewhere in the distance.",
    "The grass outside was cut not long ago.",
    "The post came at about the usual time.",
)


def lengthened(task: str, length: int, *salt: str | int) -> str:
    """`task` after whole sentences that bring it near `length` characters, if that is far off."""
    if length <= LONGER_BY * len(task):
        return task
    missing = length - len(task)
    filler: list[str] = []
    for sentence in cycle(shuffled(SENTENCES, str, *salt)):
        overshoots = len(sentence) > 2 * missing
        if overshoots and 2 * missing < min(map(len, SENTENCES)):
            break
        if not overshoots:
            filler.append(sentence)
            missing -= len(sentence) + 1
    return f"{' '.join(filler)}\n{task}" if filler else task
