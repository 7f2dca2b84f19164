"""From one wave to the next: grade what has come back, look, and record what follows."""

import logging

from evalgap.files.records import write_record
from evalgap.grading.scoring import score_calls
from evalgap.readers.scores import read_scores
from evalgap.registry.history import orders_before
from evalgap.sequential.looks import look
from evalgap.spec.criteria import Criteria
from evalgap.spec.progress import Progress
from evalgap.spec.sequential import Waves
from evalgap.verdict.rules import Rules
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.hashes import scores_text
from evalgap.workspace.judging import grader_set
from evalgap.workspace.registration import earlier_tries

log = logging.getLogger(__name__)


def release_next_wave(opened: DecryptedDraw, waves: Waves, progress: Progress) -> None:
    """Needs every reply so far. The looks go by the criteria that the draw registered."""
    draw, audit = opened.draw, opened.audit
    calls = [call for call in opened.calls if call.system == audit.audited[0].label]
    graders = grader_set(opened, progress)
    graded = score_calls(audit, opened.probes, calls, opened.replies_so_far(), graders)
    scores = read_scores(opened.folder.scores, content=scores_text(graded).encode())
    criteria = Criteria.from_stored(draw.criteria, draw.tolerances)
    earlier, order = orders_before(opened.registry.events(), draw), opened.vault.order_of(draw)
    draws = {name: len(earlier_tries(earlier, order, name)) + 1 for name in waves.running}
    rules = Rules(audit, scores, stated=criteria, registered=criteria, draws=draws)
    stops = {}
    for name in waves.running:
        if stop := look(rules, name, waves.boundaries[name], waves.released):
            stops[name] = stop
    draw = opened.vault.next_wave(draw, stops)
    write_record(opened.folder.draw, draw)
    for name in waves.running:
        log.info("%s: %s", name, (draw.waves or waves).sentence(name, waves.released))
