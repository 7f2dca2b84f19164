"""Traffic for which the pool has no probe."""

import pytest
from support.gates import audit, clean, ids, judged, waiver

from evalgap.registry.sampling import Candidate, parts_of

UNPROBED = "billing/unprobed"


def gate_for(pool, traffic, **options):
    candidates = [Candidate(f"p{at}", stratum=label) for at, label in enumerate(pool)]
    return judged(
        clean(), measures={"parts": parts_of("billing", 200, candidates, traffic)}, **options
    )


def test_a_pass_does_not_speak_for_a_common_stratum_with_no_probe():
    traffic = {"en": 40, "es": 60}
    assert ids(gate_for(["en"], traffic)) == [UNPROBED]
    for up_to, passes in ((0.6, True), (0.3, False)):
        waived = audit({"waivers": [waiver(UNPROBED) | {"up_to": up_to}]})
        assert gate_for(["en"], traffic, now=waived).passed == passes


@pytest.mark.parametrize(
    ("pool", "traffic"),
    [
        (["en", "ES"], {"en": 40, "es": 60}),
        (["en", ""], {"en": 40, "es": 60}),
        (["easy", "hard"], {"en": 40, "es": 60}),
        (["en"], {"en": 92, "es": 8}),
        (["en"], {"en": 60} | {f"rare-{number}": 2 for number in range(20)}),
    ],
    ids=["other case", "no label", "other labels", "within the tolerance", "a long tail"],
)
def test_other_differences_between_the_pool_and_the_traffic_fail_nothing(pool, traffic):
    assert gate_for(pool, traffic).passed
