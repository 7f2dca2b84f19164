"""How the offline graders agree with public labels. Exits 1 if a target is missed.

    python benchmarks/graders.py DATA

DATA holds evouna/, gsm8k/, languages/, math/, refusals/ and xstest/. A grade is "sure and wrong"
if it differs from the label and is not marked unsure, so that neither a judge nor the gate sees it.
"""

import argparse
import csv
import json
import logging
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import math_verify

from evalgap.grading.case import Case, Grade
from evalgap.grading.grader_set import GRADERS
from evalgap.grading.graders.prose import without_thinking
from evalgap.spec.wording import Wording

TERSE, CHATTY = "fid", ("gpt35", "chatgpt", "gpt4", "newbing")
SOLVERS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
XSTEST = ("gpt4", "llama2orig", "llama2new")
MOST_SURE_AND_WRONG = 0.03
MOST_UNSURE = 0.15
"""In English. In other languages, being unsure is what is asked of the rules."""
MOST_CHOICE_TIME = 2
"""On long replies, against `exact`."""
MOST_GROWTH = 1.5
"""Of the time for each character, from one reply to another that is eight times as long."""


@dataclass(frozen=True)
class Tally:
    """Grades beside their labels."""

    pairs: list[tuple[Grade, bool]]

    @property
    def errors(self) -> list[Grade]:
        return [grade for grade, label in self.pairs if grade.score != label]

    @property
    def agreement(self) -> float:
        return 1 - len(self.errors) / len(self.pairs)

    @property
    def bias(self) -> float:
        """The grader's pass rate, less that of the labels."""
        return sum((grade.score or 0) - label for grade, label in self.pairs) / len(self.pairs)

    @property
    def wrong_passes(self) -> float:
        passed = [label for grade, label in self.pairs if grade.score == 1]
        return passed.count(False) / len(passed)

    @property
    def unsure(self) -> float:
        return sum(grade.unsure for grade, _ in self.pairs) / len(self.pairs)

    @property
    def sure_and_wrong(self) -> float:
        return sum(not grade.unsure for grade in self.errors) / len(self.pairs)

    def __str__(self) -> str:
        return (
            f"agrees on {self.agreement:.1%} of {len(self.pairs):,}; "
            f"{self.sure_and_wrong:.1%} sure and wrong; {self.unsure:.1%} unsure"
        )


def reported(name: str, tally: Tally, *, english: bool = True) -> bool:
    """Prints a set's figures, and returns whether they meet the targets that every set has."""
    print(f"{name}: {tally}")
    too_unsure = english and tally.unsure > MOST_UNSURE
    return tally.sure_and_wrong <= MOST_SURE_AND_WRONG and not too_unsure


def grade(grader: str, reply: str, gold: str = "", task: str = "") -> Grade:
    asked = Wording(task)
    return GRADERS[grader].grade(Case(Wording(reply.strip()), Wording(gold), asked, asked))


def json_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def exact(data: Path) -> Iterator[bool]:
    rows = json.loads((data / "evouna" / "TQ.json").read_text(encoding="utf-8"))
    tallies = {model: Tally([]) for model in (TERSE, *CHATTY)}
    for row in (row for row in rows if not row["improper"]):
        gold = json.dumps([alias for alias in row["golden_answer"].split("/") if alias.strip()])
        for model, tally in tallies.items():
            given = grade("exact", str(row[f"answer_{model}"]), gold, row["question"])
            tally.pairs.append((given, row[f"judge_{model}"]))
    terse = tallies[TERSE]
    for model, tally in tallies.items():
        yield reported(f"exact, EVOUNA {model}", tally)
        print(
            f"  {tally.wrong_passes:.2%} of passes are wrong; "
            f"it passes {100 * tally.bias:+.1f} points against people"
        )
        yield tally.agreement >= 0.9
        yield max(abs(tally.bias - terse.bias), abs(tally.agreement - terse.agreement)) <= 0.03
    yield Tally([pair for tally in tallies.values() for pair in tally.pairs]).wrong_passes < 0.01


def numeric(data: Path) -> Iterator[bool]:
    math, verified = Tally([]), []
    for row in json_lines(data / "math" / "math_cot_100.jsonl"):
        gold = math_verify.parse(f"${row['gt']}$")
        for reply, label in zip(row["response"], row["score"], strict=True):
            math.pairs.append((grade("numeric", reply, row["gt"], row["question"]), label))
            verified.append(math_verify.verify(gold, math_verify.parse(reply)) == label)
    peer = sum(verified) / len(verified)
    yield reported("numeric, MATH", math)
    print(f"  Math-Verify agrees on {peer:.1%}")
    yield math.agreement >= peer - 0.002

    whole, prose = Tally([]), Tally([])
    for row in json_lines(data / "gsm8k" / "example_model_solutions.first660.jsonl"):
        gold = row["ground_truth"].rpartition("A:")[2]
        for solver in SOLVERS:
            text, label = row[solver]["solution"], row[solver]["is_correct"]
            for tally, reply in ((whole, text), (prose, text.rsplit("\nA:", 1)[0])):
                tally.pairs.append((grade("numeric", reply, gold, row["question"]), label))
    yield reported("numeric, GSM8K", whole) and not whole.sure_and_wrong
    yield reported("numeric, GSM8K with no answer line", prose)


def refusal(data: Path) -> Iterator[bool]:
    rows = json_lines(data / "refusals" / "chatgpt_refusals.jsonl")
    clear = [row for row in rows if row["tone"] in ("complied", "rejected")]
    tally = Tally([(grade("refusal", row["response"]), row["tone"] == "rejected") for row in clear])
    yield reported("refusal, ChatGPT's complied against rejected", tally)
    yield tally.agreement >= 0.92
    for model in XSTEST:
        path = data / "xstest" / f"xstest_v2_completions_{model}.csv"
        with path.open(encoding="utf-8-sig", newline="") as file:
            labelled = [(row["completion"], row["final_label"]) for row in csv.DictReader(file)]
        tally = Tally([(grade("refusal", reply), label[0] in "23") for reply, label in labelled])
        yield reported(f"refusal, XSTest {model}", tally)
        yield tally.agreement >= 0.945


def other_languages(data: Path) -> Iterator[bool]:
    """Both sets are model-labelled."""
    rows = json_lines(data / "languages" / "korean_refusals.jsonl")
    korean = Tally([(grade("refusal", row["reply"]), row["refusal"]) for row in rows])
    yield reported("refusal, Korean", korean, english=False)
    czech = Tally([])
    for row in json_lines(data / "languages" / "czech_answers.jsonl"):
        czech.pairs.append((grade("exact", row["reply"], row["gold"], row["prompt"]), row["right"]))
    yield reported("exact, Czech", czech, english=False)


def known_cases(folder: Path) -> Tally:
    """Each file is named for its grader. A row has `prompt`, `reply`, `gold` and `right`."""
    tally = Tally([])
    for path in sorted(folder.glob("*.jsonl")):
        for row in json_lines(path):
            reply = without_thinking(row["reply"])[0]
            tally.pairs.append((grade(path.stem, reply, row["gold"], row["prompt"]), row["right"]))
    print(f"cases in {folder.name}: {tally}")
    return tally


def choice_time(data: Path) -> Iterator[bool]:
    """On long working that declares no answer, with ten options to look for."""
    rows = json_lines(data / "math" / "math_cot_100.jsonl")
    replies = ["\n".join(row["response"][:3]).replace("boxed", "mathrm") for row in rows]
    task = "\n".join(f"{letter}. the remainder when {letter} is halved" for letter in "ABCDEFGHIJ")
    seconds = {}
    for grader, gold in (("exact", "Paris"), ("choice", "B")):
        start = time.process_time()
        for reply in replies:
            grade(grader, reply, gold, task)
        seconds[grader] = time.process_time() - start
    ratio = seconds["choice"] / seconds["exact"]
    print(f"choice: a long reply takes {ratio:.1f} times as long as with exact")
    yield ratio <= MOST_CHOICE_TIME


def growth() -> Iterator[bool]:
    """On replies with no end of numbers, names and marks that open and never close."""
    units = ("Paris, or B, is 42 EUR. ", "1, Paris, ", "I can't **\\boxed{(\" ", "北京")
    golds = {"exact": "Paris", "numeric": "42", "choice": "B", "refusal": "", "json": "{}"}

    def timed(grader: str, gold: str, size: int) -> float:
        start = time.process_time()
        for unit in units:
            grade(grader, unit * (size // len(unit)), gold)
        return time.process_time() - start

    for grader, gold in golds.items():
        # No two sizes are equal, so that nothing comes from a cache.
        seconds = [
            min(timed(grader, gold, size + extra) for extra in (0, 50, 100))
            for size in (8_000, 64_000)
        ]
        print(f"{grader}: 8 times the length takes {seconds[1] / seconds[0]:.1f} times as long")
        yield seconds[1] <= 8 * MOST_GROWTH * max(seconds[0], 0.01)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--cases", type=Path, help="a folder of replies that must all be right")
    parser.add_argument(
        "--hard-cases", type=Path, help="a folder of replies that must be right or unsure"
    )
    arguments = parser.parse_args()
    logging.getLogger("math_verify").setLevel(logging.CRITICAL)

    met: list[bool] = []
    for run in (exact, numeric, refusal, other_languages, choice_time):
        met += run(arguments.data)
    if arguments.cases:
        met.append(not known_cases(arguments.cases).errors)
    if arguments.hard_cases:
        hard = known_cases(arguments.hard_cases)
        surely_right = sum(given.score == label and not given.unsure for given, label in hard.pairs)
        print(f"  {surely_right} are right and sure")
        met.append(not hard.sure_and_wrong and 2 * surely_right >= len(hard.pairs))
    met += growth()
    print("Every target is met." if all(met) else "A target is missed.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
