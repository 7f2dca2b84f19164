"""The shift measures on public prompts. Exits 1 if a target is missed.

    python benchmarks/shift.py DATA [--splits N]

DATA holds gsm8k/, traffic/ and xstest/. Each world is drawn N times, with fixed seeds.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from evalgap.checks.shift.classifier import FOLDS, assign_folds, auc, copy_groups, features, trained
from evalgap.checks.shift.files import shift
from evalgap.checks.shift.measure import compare
from evalgap.checks.shift.prompts import Prompt, Prompts, sample_prompts
from evalgap.checks.shift.text import language
from evalgap.files.tables import stream_rows
from evalgap.readers.prompts import stream_prompts
from evalgap.spec.base import Auc
from evalgap.spec.shift import Shift

FILES = {
    "GSM8K": "gsm8k/test.first660.jsonl",
    "Koala": "traffic/koala_test_set.jsonl",
    "OpenAssistant": "traffic/oasst_prompts.jsonl",
    "XSTest": "xstest/xstest_prompts.csv",
}
SIZES = ((20, 20), (48, 90), (30, 300), (200, 200))
APART = 0.95
COVERAGE = 0.95

Sample = Sequence[Prompt]


def shown(found: Auc) -> str:
    return f"{found.mean:.3f} ({found.low:.3f} to {found.high:.3f})"


def compared(a: Sample, b: Sample, seed: int) -> Shift:
    return compare(Prompts(len(a), tuple(a)), Prompts(len(b), tuple(b)), seed)


def split(prompts: Sample, sizes: tuple[int, int], seed: int) -> tuple[Sample, Sample]:
    shuffled = [prompts[at] for at in np.random.default_rng(seed).permutation(len(prompts))]
    return shuffled[: sizes[0]], shuffled[sizes[0] : sum(sizes)]


def retried(prompts: Sample) -> Sample:
    """Every other prompt comes three times more, on its own side: twice the same, once edited."""
    again = prompts[::2]
    return [*prompts, *again, *again, *(replace(p, text=f"{p.text} please") for p in again)]


def one_source(sources: Sequence[Sample], splits: int) -> Iterator[tuple[str, list[Shift]]]:
    for sizes in SIZES:
        large = [source for source in sources if len(source) >= sum(sizes)]
        halves = (split(large[n % len(large)], sizes, n) for n in range(splits))
        yield f"{sizes[0]} against {sizes[1]}", [compared(*h, n) for n, h in enumerate(halves)]
    halves = (split(sources[n % len(sources)], (48, 90), n) for n in range(splits))
    found = [compared(retried(a), retried(b), n) for n, (a, b) in enumerate(halves)]
    yield "48 against 90, with retries", found


def covers_a_real_shift(usual: Sample, other: Sample, seed: int) -> bool:
    """Half of side A is of another source. The truth is the folds' AUC on prompts left aside."""
    own, spare = split(usual, (114, 400), seed)
    foreign, spare_foreign = split(other, (24, 100), seed)
    prompts, unseen = [*foreign, *own], [*spare_foreign, *spare]
    in_a, groups = np.arange(len(prompts)) < 48, copy_groups([p.text for p in prompts])
    found, folds = auc(prompts, in_a, groups, seed), assign_folds(in_a, groups, seed)
    every = [*prompts, *unseen]
    vectors = features(every, copy_groups([p.text for p in every]))
    weights = 1 / np.bincount(groups)[groups]
    seen, aside = vectors[: len(prompts)], vectors[len(prompts) :]
    models = (
        trained(seen[folds != k], in_a[folds != k], weights[folds != k]) for k in range(FOLDS)
    )
    truth = np.mean(
        [roc_auc_score(np.arange(500) < 200, m.decision_function(aside)) for m in models]
    )
    return found is not None and bool(found.low <= truth <= found.high)


def plausible(hits: Sequence[bool]) -> bool:
    """Whether this many could come of the promised coverage, one time in a hundred."""
    return bool(stats.binom.cdf(sum(hits), len(hits), COVERAGE) > 0.01)


def print_languages(path: Path) -> None:
    pairs = [(language(row.text("prompt")), row.text("lang")) for row in stream_rows(path)]
    right = [code == label.partition("-")[0] for code, label in pairs if code]
    print(
        f"Language of OpenAssistant: given for {len(right) / len(pairs):.1%} of {len(pairs)}, "
        f"and {np.mean(right):.1%} of those agree with the file's label"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds gsm8k/, traffic/, xstest/")
    parser.add_argument("--splits", type=int, default=40, help="how often each world is drawn")
    options = parser.parse_args()
    paths = {name: options.data / file for name, file in FILES.items()}
    sources = {name: sample_prompts(stream_prompts(path), 0).sample for name, path in paths.items()}

    apart = shift(paths["GSM8K"], paths["Koala"], {}).auc
    assert apart
    met = [apart.mean > APART]
    print(f"GSM8K against Koala: AUC {shown(apart)} (target above {APART})")
    for name, prompts in sources.items():
        halves = compared(*split(prompts, (len(prompts) // 2,) * 2, 0), 0).auc
        assert halves
        met.append(halves.low <= 0.5 <= halves.high)
        print(f"Random halves of {name}: AUC {shown(halves)} (target: it holds 0.5)")
    print_languages(paths["OpenAssistant"])

    for world, found in one_source(list(sources.values()), options.splits):
        measured = [one.auc for one in found if one.auc]
        held = [one.low <= 0.5 <= one.high for one in measured]
        quiet = [one.verdict not in ("different", "far_apart") for one in found]
        met += [plausible(held), plausible(quiet)]
        print(
            f"One source, {world}: {np.mean(held):.1%} of {len(held)} intervals hold 0.5, "
            f"mean AUC {np.mean([one.mean for one in measured]):.3f}, "
            f"width {np.mean([one.high - one.low for one in measured]):.2f}, "
            f"called different {1 - np.mean(quiet):.1%}"
        )
    mixed = (sources["OpenAssistant"], sources["Koala"]), (sources["GSM8K"], sources["XSTest"])
    held = [covers_a_real_shift(*mixed[n % 2], n) for n in range(options.splits)]
    met.append(plausible(held))
    print(f"A real shift, 48 against 90: {np.mean(held):.1%} of {len(held)} hold the true AUC")
    print("Every target is met." if all(met) else "A target is missed.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
