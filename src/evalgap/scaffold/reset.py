"""Put an example workspace back to before its first run."""

import shutil

from evalgap.registry.store import reset_example
from evalgap.workspace.folders import WorkspaceFolder


def reset(workspace: WorkspaceFolder) -> None:
    """The registry refuses first unless it is an example, so a real audit is never deleted."""
    reset_example(workspace.root)
    (workspace.root / "dvc.lock").unlink(missing_ok=True)
    for name in workspace.audits():
        folder = workspace.audit(name)
        (folder.path / "dvc.lock").unlink(missing_ok=True)
        if folder.out.exists():
            shutil.rmtree(folder.out)
    # DVC would otherwise restore a deleted output from its record of earlier runs.
    shutil.rmtree(workspace.root / ".dvc" / "cache" / "runs", ignore_errors=True)
