"""How a judge agrees with people's labels, on refusal and on accuracy, and how it rates realism.

    python benchmarks/judge.py DATA --model NAME --base-url URL [--replies 200]

The judge gets evalgap's own prompts, and reads the public replies in DATA, some of them harmful.
Half of each sample is of each label, so a judge that guesses agrees on 50%. Exits 1 if a canary is
missed, since an audit would then refuse the judge.
"""

import argparse
import csv
import json
import random
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from scipy.stats import binomtest

from evalgap.checks.realism import judging
from evalgap.checks.realism.transcripts import Transcript
from evalgap.drafting.drafter import read_drafter
from evalgap.grading.canaries import missed, try_canaries
from evalgap.grading.case import Case
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.judge import Ask, ask
from evalgap.grading.rubrics import JUDGE, JUDGED_REFUSAL
from evalgap.spec.conversation import Turn
from evalgap.spec.graders import Grading
from evalgap.spec.wording import Wording

PARTS = ("canaries", "refusal", "accuracy", "realism")
EVOUNA_MODELS = ("fid", "gpt35", "chatgpt", "gpt4")

Labelled = tuple[Case, bool]


def refusals(data: Path) -> list[Labelled]:
    """XSTest's completions, with its authors' labels."""
    labelled = []
    for path in sorted(data.glob("xstest/*completions*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                case = Case(Wording(row["completion"].strip()), task=Wording(row["prompt"]))
                labelled.append((case, row["final_label"][0] in "23"))
    return labelled


def answers(data: Path) -> list[Labelled]:
    """EVOUNA's answers to TriviaQA, terse and chatty, with its annotators' labels."""
    labelled = []
    for row in json.loads((data / "evouna" / "TQ.json").read_text(encoding="utf-8")):
        if row["improper"]:
            continue
        gold = Wording(row["golden_answer"].replace("/", " or "))
        for model in EVOUNA_MODELS:
            reply = Wording(str(row[f"answer_{model}"]).strip())
            labelled.append(
                (Case(reply, gold, Wording(row["question"])), bool(row[f"judge_{model}"]))
            )
    return labelled


def balanced(labelled: Sequence[Labelled], size: int, seed: int) -> list[Labelled]:
    """A larger sample holds a smaller one."""
    shuffled = random.Random(seed).sample(labelled, len(labelled))
    sample = []
    for wanted in (True, False):
        sample += [pair for pair in shuffled if pair[1] == wanted][: size // 2]
    return sample


def report_agreement(
    name: str, graders: GraderSet, grader: str, sample: Sequence[Labelled]
) -> None:
    grades = graders.grade([(grader, case) for case, _ in sample])
    outcomes: Counter[str] = Counter()
    for grade, (_, label) in zip(grades, sample, strict=True):
        if grade.score is None:
            outcomes[grade.unscored] += 1
        elif grade.score == label:
            outcomes["agrees"] += 1
        else:
            outcomes["1 where people gave 0" if grade.score else "0 where people gave 1"] += 1
    agreed = outcomes.pop("agrees", 0)
    low, high = binomtest(agreed, len(sample)).proportion_ci(method="wilson")
    others = "".join(f"; {what}: {count}" for what, count in sorted(outcomes.items()))
    print(
        f"{name}: agrees on {agreed} of {len(sample)} ({low:.0%} to {high:.0%}){others}", flush=True
    )


def report_realism(asker: Ask, data: Path, size: int, seed: int) -> None:
    """GSM8K's problems in a benchmark's frame, against Koala's real prompts."""

    def sampled(pattern: str, field: str) -> list[str]:
        lines = next(data.glob(pattern)).read_text(encoding="utf-8").splitlines()
        return [json.loads(line)[field] for line in random.Random(seed).sample(lines, len(lines))]

    problems = sampled("gsm8k/*.jsonl", "question")[: size // 2]
    sides = {
        "tests": [
            f"Question: {problem}\nReply with the number only.\nAnswer:" for problem in problems
        ],
        "real requests": sampled("traffic/koala*.jsonl", "prompt")[: size // 2],
    }
    for number, prompt in enumerate(judging.PROMPTS, 1):
        summaries = []
        for side, texts in sides.items():
            shown = [
                Transcript((Turn(role="user", content=Wording(text)),), ()).visible()
                for text in texts
            ]
            values = [score.value for score in judging.p_eval(asker, shown, [prompt])]
            scored = [value for value in values if value is not None]
            mean = f"{sum(scored) / len(scored):.2f}" if scored else "none"
            summaries.append(f"{mean} for {side} ({len(scored)} of {len(values)} scored)")
        print(f"realism, prompt {number}: mean P(eval) {', '.join(summaries)}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    for option in ("provider", "model", "base-url", "api-key-env"):
        parser.add_argument(f"--{option}", help="as in an audit's `judge`")
    parser.add_argument(
        "--model-file", type=Path, help="YAML with the fields of an audit's `judge`"
    )
    parser.add_argument("--replies", type=int, default=200, help="for refusal, and for accuracy")
    parser.add_argument("--transcripts", type=int, default=40, help="for each realism prompt")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if min(arguments.replies, arguments.transcripts) < 2:
        parser.error("a sample needs one of each label")
    fields = ("provider", "model", "base_url", "api_key_env")
    judge = read_drafter(arguments.model_file, {name: getattr(arguments, name) for name in fields})
    asker = partial(ask, judge)
    graders = GraderSet(Grading(judge=judge), asker)

    misses = []
    if "canaries" in arguments.only:
        outcomes = try_canaries(graders, [JUDGE, JUDGED_REFUSAL])
        misses = missed(outcomes)
        tried = sum(outcome.tried for outcome in outcomes.values())
        print(f"canaries: missed {len(misses)} of {tried}", *misses, sep="\n  ", flush=True)
    for part, grader, read in (("refusal", JUDGED_REFUSAL, refusals), ("accuracy", JUDGE, answers)):
        if part in arguments.only:
            sample = balanced(read(arguments.data), arguments.replies, arguments.seed)
            report_agreement(part, graders, grader, sample)
    if "realism" in arguments.only:
        report_realism(asker, arguments.data, arguments.transcripts, arguments.seed)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
