"""Every stage of an audit, in one process."""

import logging

from evalgap.pipeline.collect import collect
from evalgap.pipeline.compiling import compiling_meanwhile
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.keyless import reuse_stored_scores
from evalgap.pipeline.measure import measure
from evalgap.pipeline.report import report
from evalgap.spec.progress import Progress, silent
from evalgap.spec.results import Results
from evalgap.workspace.dvc import keeping_replies, record_run
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)


def run_audit(workspace: WorkspaceFolder, name: str, progress: Progress = silent) -> Results:
    """Without a key, an audit whose scores are current is fitted and reported from them."""
    folder = workspace.audit(name)
    with folder.alone():
        keyless = reuse_stored_scores(folder)
        with keeping_replies(folder):
            if not keyless:
                drawn = draw(folder)
                with compiling_meanwhile(workloads=len(drawn.tolerances)):
                    collect(folder, progress)
                grade(folder, progress)
                measure(folder, progress)
        log.info("Fitting the model")
        results = fit(folder)
        log.info("Writing the report")
        report(folder)
        if not keyless:
            record_run(folder)
    return results
