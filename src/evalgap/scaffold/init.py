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
from evalgap.files.write import write_whole
from evalgap.registry.folder import keep_pools_in_dvc
from evalgap.registry.git import Git, GitError
from evalgap.registry.store import create_registry
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)

_PLAIN = re.compile(r"[\w.:/@#=&+%~-]+", re.ASCII)
WORKFLOW = ".github/workflows/evalgap.yml"
_OWN = {"dvc.yaml": "root-pipeline.yaml", "params.yaml": "root-params.yaml"}
_UNLESS_THERE = {".dvc/config": "dvc-config", ".dvc/.gitignore": "dvc-gitignore"}
_APPENDED = {
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
    ".dvcignore": "dvcignore",
}


def init_workspace(folder: Path, holder: str, *, dvc_pools: bool = False) -> WorkspaceFolder:
    _refuse_taken(folder)
    create_registry(folder, holder)
    workspace = lay_out(folder)
    for target, text in (
        (WORKFLOW, workflow(own_source(), dvc_pools=dvc_pools)),
        (".github/CODEOWNERS.example", scaffold("codeowners")),
    ):
        if not (folder / target).exists():
            write_whole(folder / target, text)
    try:
        install_hooks(workspace)
    except RuleError as error:
        log.warning(str(error))
    if dvc_pools:
        keep_pools_in_dvc(workspace.root)
    return workspace


def workflow(source: str, *, dvc_pools: bool) -> str:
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
    return str(template.render(source=source, dvc=dvc_pools))


def lay_out(folder: Path) -> WorkspaceFolder:
    """All of a workspace but its registry."""
    (folder / "audits").mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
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
    if url.scheme == "file" and (checkout := Path(url2pathname(url.path)) / ".git").exists():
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
