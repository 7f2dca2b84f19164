"""Make a workspace: git, DVC and an empty registry. Nothing that is already there is lost."""

import json
import logging
import re
import shutil
from contextlib import suppress
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from jinja2 import Template

from evalgap.ci.hook import install_hooks
from evalgap.files.git import Git, GitError, git_would_take
from evalgap.files.write import write_whole
from evalgap.registry.folder import keep_pools_in_dvc
from evalgap.registry.ledger import BRANCH
from evalgap.registry.store import create_registry
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)

_PLAIN = re.compile(r"[\w.:/@#=&+%~-]+", re.ASCII)
_PLAIN_FOLDER = re.compile(r"[\w ./-]+")
WORKFLOW = ".github/workflows/evalgap.yml"
_OWN = {"dvc.yaml": "root-pipeline.yaml", "params.yaml": "root-params.yaml"}
_UNLESS_THERE = {".dvc/config": "dvc-config", ".dvc/.gitignore": "dvc-gitignore"}
_APPENDED = {
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
    ".dvcignore": "dvcignore",
}


def init_workspace(folder: Path, holder: str, *, dvc_pools: bool = False) -> WorkspaceFolder:
    """Makes a workspace, in the repository that holds the folder or else in a new one.

    Args:
        folder: Where, which need not exist yet.
        holder: The name of the first key holder.
        dvc_pools: Keep the sealed probes in DVC's cache and remote, in place of git.
    """
    _refuse_taken(folder)
    enclosing = _enclosing_repository(folder.resolve())
    create_registry(folder, holder)
    workspace = lay_out(folder, new_repository=enclosing is None)
    path, within = workflow_place(Git(workspace.root), workspace.root)
    owners = re.sub(
        r"(?m)^/(?!\.github/)", f"/{within}/" if within else "/", scaffold("codeowners")
    )
    for target, text in (
        (path, workflow(own_source(), dvc_pools=dvc_pools, folder=within)),
        (path.parent.with_name("CODEOWNERS.example"), owners),
    ):
        if not target.exists():
            write_whole(target, text)
    if enclosing:
        log.warning(
            f"The workspace is a part of the repository at {enclosing.top}, whose .github/ has the "
            f"workflow and whose remote will get the branch {BRANCH}."
        )
    try:
        install_hooks(workspace)
    except RuleError as error:
        log.warning(str(error))
    if dvc_pools:
        keep_pools_in_dvc(workspace.root)
    return workspace


def _enclosing_repository(folder: Path) -> Git | None:
    """The repository above the folder, if it would take the folder's files.

    A repository of the workspace's own would be missing from every clone of that one.
    """
    if (folder / ".git").exists() or not git_would_take(folder / "params.yaml"):
        return None
    git = Git(next(parent for parent in folder.parents if parent.is_dir()))
    policies = (
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
        ":(glob)**/registry/policy.yaml",
    )
    if git.text("ls-files", *policies) or git.refs(f"refs/heads/{BRANCH}"):
        raise InputError(
            f"The repository at {git.top} already has a workspace, and can keep only one ledger.\n"
            "Use that workspace, or name a folder outside the repository."
        )
    if not _PLAIN_FOLDER.fullmatch(folder.relative_to(git.top).as_posix()):
        raise InputError(
            f"The workflow cannot name the folder {folder}.\n"
            "Inside a repository, use letters, digits, spaces, dots, dashes and underscores."
        )
    return git


def workflow_place(git: Git, root: Path) -> tuple[Path, str]:
    """The workflow, which GitHub reads only at the top; and the workspace's folder from there."""
    return git.top / WORKFLOW, "/".join(root.resolve().relative_to(git.top).parts)


def workflow(source: str, *, dvc_pools: bool, folder: str = "") -> str:
    """`folder` is where the workspace lies in its repository, if not at the top."""
    # GitHub's expressions have the braces.
    template = Template(
        scaffold("workflow.yml.jinja"),
        block_start_string="[%",
        block_end_string="%]",
        variable_start_string="[[",
        variable_end_string="]]",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return str(template.render(source=source, dvc=dvc_pools, folder=folder))


def lay_out(folder: Path, *, new_repository: bool = True) -> WorkspaceFolder:
    """All of a workspace but its registry."""
    (folder / "audits").mkdir(parents=True, exist_ok=True)
    if new_repository and not (folder / ".git").exists():
        Git(folder, init=True)
    for target, source in (_OWN | _UNLESS_THERE).items():
        if not (folder / target).exists():
            write_whole(folder / target, scaffold(source))
    for target, source in _APPENDED.items():
        path = folder / target
        before = path.read_bytes().rstrip() + b"\n\n" if path.exists() else b""
        write_whole(path, before + scaffold(source).encode())
    return WorkspaceFolder(folder.resolve())


def scaffold(name: str) -> str:
    return (files("evalgap.scaffold") / "templates" / name).read_text(encoding="utf-8")


def _refuse_taken(folder: Path) -> None:
    if shutil.which("git") is None:
        raise OutsideError("git is not installed, and the ledger of uses needs it.\nInstall git.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file.\nName a folder.")
    taken = [name for name in ("registry", *_OWN) if (folder / name).exists()]
    if taken:
        raise InputError(f"{folder} already holds {', '.join(taken)}.\nName another folder.")


def own_source() -> str:
    """Where CI can get the evalgap that is running here. No package index has it."""
    record = json.loads(distribution("evalgap").read_text("direct_url.json") or "{}")
    url = urlsplit(record.get("url", ""))
    checkout = Path(url2pathname(url.path)) / ".git"
    if url.scheme == "file" and checkout.exists():
        with suppress(GitError):
            git = Git(checkout.parent)
            if git.text("branch", "--remotes", "--contains", "HEAD", "--list", "origin/*"):
                pinned = {"vcs": "git", "commit_id": git.commit_of("HEAD")}
                record = {"url": git.text("remote", "get-url", "origin"), "vcs_info": pinned}
    return public_source(json.dumps(record))


def public_source(direct_url: str | None) -> str:
    """A pinned https address from pip's record, without credentials; empty if there is none."""
    record = json.loads(direct_url or "{}")
    url = urlsplit(record.get("url", ""))
    if url.scheme != "https" or url.query:
        return ""
    address = f"https://{url.netloc.rpartition('@')[2]}{url.path}"
    fragments = [f"subdirectory={record['subdirectory']}"] if "subdirectory" in record else []
    if vcs := record.get("vcs_info"):
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    elif digest := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.insert(0, f"sha256={digest}")
    address += f"#{'&'.join(fragments)}" if fragments else ""
    return address if _PLAIN.fullmatch(address) else ""
