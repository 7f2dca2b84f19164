"""A command for each stage, as an audit's dvc.yaml calls them."""

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.terminal import out


def draw(audit: AuditName) -> None:
    """Choose the probes and record their uses. A draw made before is replayed for free."""
    drawn = open_workspace().stages.draw(audit)
    if drawn:
        out.print(f"Draw {drawn.id}: {len(drawn.probes):,} probes.")


def collect(audit: AuditName) -> None:
    """Send the drawn probes and seal the replies. An interrupted run resumes."""
    open_workspace().stages.collect(audit)


def measure(audit: AuditName) -> None:
    """Write measures.json from the pools, the traffic sample and the replies."""
    open_workspace().stages.measure(audit)


def fit(audit: AuditName) -> None:
    """Fit the model to scores.csv and write results.json. Needs no key."""
    open_workspace().stages.fit(audit)


def report(audit: AuditName) -> None:
    """Write report.html and report.pdf. Needs no key."""
    out.print(f"Report: {open_workspace().stages.report(audit)}")
