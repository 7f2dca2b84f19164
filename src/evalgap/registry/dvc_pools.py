"""Pools kept in DVC's cache and remote, with registry/pools.dvc always naming what is there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalgap.registry.git import Git
from evalgap.spec.errors import OutsideError, RuleError
from evalgap.spec.files import write_whole

POINTER = "pools.dvc"
_MERGE_DRIVER = "dvc git-hook merge-driver --ancestor %O --our %A --their %B"


def keep_pools_in_dvc(root: Path) -> None:
    """For a new workspace, which has git and DVC and has committed no probe."""
    point_at_pools(root)
    # With DVC's driver, the pointers of two branches that add probes merge.
    write_whole(root / "registry/.gitattributes", f"{POINTER} merge=dvc\n")
    Git(root).run("config", "merge.dvc.driver", _MERGE_DRIVER)


def point_at_pools(root: Path) -> None:
    cure = "The probes are whole. Put that right, then run `dvc add registry/pools`."
    with _dvc(root, cure) as repo:
        repo.add(str(root.resolve() / "registry/pools"))


def refuse_other_pools(root: Path) -> None:
    """After `git pull` alone, a new pointer to the old files would drop a colleague's probes."""
    with _dvc(root, "Nothing was changed. Put that right and run the command again.") as repo:
        differing = repo.status([str(root.resolve() / "registry" / POINTER)])
    if differing:
        raise RuleError(
            f"registry/pools is not what registry/{POINTER} names, so nothing was changed.\n"
            f"Run `dvc pull registry/{POINTER}`, or `dvc checkout` if there is no remote. "
            "To keep a change made by hand, run `dvc add registry/pools`."
        )


@contextmanager
def _dvc(root: Path, cure: str) -> Iterator[Any]:
    from dvc.exceptions import DvcException  # DVC takes half a second to import.
    from dvc.repo import Repo

    try:
        with Repo(str(root.resolve())) as repo:
            repo.scm_context.quiet = True
            yield repo
    except DvcException as error:
        raise OutsideError(f"DVC cannot use registry/{POINTER}: {error}\n{cure}") from None
