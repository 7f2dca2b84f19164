"""Write the report from the committed files. Needs no key."""

from evalgap.inference.pairs import paired_means
from evalgap.report.dossier import Dossier
from evalgap.report.render import write_report
from evalgap.stages.finished import read_finished
from evalgap.stages.monitoring.series import watched
from evalgap.stages.workspace import AuditFolder


def report(folder: AuditFolder) -> None:
    finished = read_finished(folder)
    dossier = Dossier(
        name=folder.name,
        results=finished.results,
        pairs=paired_means(finished.scores),
        audit=finished.audit,
        measures=finished.measures,
        gate=finished.gate,
        scores=finished.scores,
        monitored=watched(folder, finished),
    )
    write_report(dossier, folder.out)
