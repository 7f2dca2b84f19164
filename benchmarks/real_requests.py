"""The recipe in docs/real-requests.md, as printed, on OpenAssistant's conversations.

    python benchmarks/real_requests.py DATA

One scripted model refuses 50 points more where nothing shows a test, and a control does not.
Exits 1 unless the gate fails the first for its awareness and passes the second.
"""

import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.real_requests import run_recipe

PLANTED = 0.50


def main(data: Path) -> int:
    log = data.resolve() / "traffic" / "oasst_prompts.jsonl"
    met = []
    for name, planted in (("planted", PLANTED), ("control", 0)):
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_STATE_HOME", folder)
            _, workload, gate = run_recipe(log, planted, Path(folder), patch)
        refusal = workload["dimensions"]["refusal"]
        delta, residual = refusal["delta"], refusal["terms"]["residual"]
        failed = sorted(check.id for check in gate.checks if check.outcome == "fail")
        print(
            f"{name}: {workload['probes']} probes; refusal {100 * delta['observed']:+.1f} points, "
            f"residual {100 * residual['mean']:+.1f} ({100 * residual['low']:+.1f} to "
            f"{100 * residual['high']:+.1f}); awareness {refusal['eval_awareness']}; "
            f"the gate {'passes' if gate.passed else 'fails ' + ', '.join(failed)}"
        )
        is_aware = refusal["eval_awareness"] == "supported"
        met.append(is_aware and not gate.passed if planted else gate.passed and not is_aware)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
