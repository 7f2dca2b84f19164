"""Send the ladder, and keep each reply sealed. A reply that is kept is never asked for again."""

from evalgap.stages.opened import open_draw
from evalgap.stages.progress import Progress, silent
from evalgap.stages.workspace import AuditFolder
from evalgap.systems import runner


def collect(folder: AuditFolder, progress: Progress = silent) -> None:
    opened = open_draw(folder)
    if {call.key for call in opened.calls} - opened.replies_so_far().keys():
        # A reply that could not be sealed would be exposure for nothing.
        opened.registry.keyholder().check_may_seal()
    systems = {system.label: system for system in opened.audit.audited}
    jobs = [
        runner.Job(key=call.key, endpoint=systems[call.system], request=call.request)
        for call in opened.calls
        if call.same_as is None
    ]
    with progress("Collecting replies") as advance:
        runner.collect(jobs, opened.journal, advance)
    opened.mark_collected()
