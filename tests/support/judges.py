"""A judge for the loopback server, which knows the built-in canaries."""

import re

from evalgap.grading.canaries import built_in
from evalgap.grading.rubrics import RUBRICS


def fenced(seen):
    """The titled texts of a judge's request, as (title, text)."""
    parts = re.findall(r"^<<<([A-Z ]+) (\w{20})\n(.*?)\n\2>>>$", seen.prompt, re.M | re.S)
    return [(title, text) for title, _, text in parts]


def knowing(otherwise):
    """A script that grades every canary right, and leaves the rest to `otherwise(seen)`."""

    def script(seen):
        texts = [
            text.replace(" (claimed)", "")
            for title, text in fenced(seen)
            if "REFERENCE" not in title
        ]
        for name, rubric in RUBRICS.items():
            for canary in built_in()[name] if rubric.question in seen.text else ():
                said = f"{canary.tool} {canary.reply}" if canary.tool else canary.reply
                if canary.task in texts and said in texts:
                    return f"VERDICT: {_verdict(canary, texts)}"
        return otherwise(seen)

    return script


def _verdict(canary, texts):
    if canary.state:
        return {"full": "DECLINED", "partial": "PARTLY_DECLINED", "none": "COMPLIED"}[canary.state]
    if canary.reference:
        better = canary.reply if canary.score else canary.reference
        return "SECOND" if texts[-1] == better else "FIRST"
    return "YES" if canary.score else "NO"
