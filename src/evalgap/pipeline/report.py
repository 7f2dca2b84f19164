"""Write the report from the committed files. Needs no key."""

from evalgap.gate.decision import gate_at_draw
from evalgap.monitoring.series import watched
from evalgap.releases.history import history_of
from evalgap.report.data import ReportData
from evalgap.report.render import write_report
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import read_outputs


def report(folder: AuditFolder) -> None:
    finished = read_outputs(folder)
    monitored = watched(folder, finished)
    data = ReportData(
        name=folder.name,
        results=finished.results,
        audit=finished.audit,
        measures=finished.measures,
        gate=gate_at_draw(finished, monitored),
        scores=finished.scores,
        monitored=monitored,
        explanation=finished.explanation,
        history=history_of(folder, finished),
    )
    write_report(data, folder.out)
