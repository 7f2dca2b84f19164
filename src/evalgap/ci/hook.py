"""Hooks before a commit and after a push. Git clones no hook, so each clone installs its own."""

import logging
import re
import shlex
import sys
from pathlib import Path

from evalgap.files.git import Git
from evalgap.files.write import write_whole
from evalgap.registry.store import Registry
from evalgap.spec.errors import EvalgapError, RuleError
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)

_CHECK = "evalgap check --staged"
_OURS = "# Written by `evalgap hook`"
_VARYING = re.compile(rf"^{_OURS}.*|^python=.*|^cd .*(?= 2>/dev/null && )", re.MULTILINE)
"""What differs between the hooks that any version has written, in any clone."""
_SCRIPT = """\
#!/bin/sh
{ours}, which replaces it only while it is unchanged.
cd {folder} 2>/dev/null && [ -f registry/policy.yaml ] || exit 0
{opening}
python={python}
if [ -x "$python" ]; then exec "$python" -P -m {command}; fi
exec {command}
"""
_BEFORE_A_COMMIT = """\
# Git gives a hook no input, and a key's passphrase needs the terminal.
if [ -t 2 ] && (: </dev/tty) 2>/dev/null; then exec </dev/tty; fi"""
_AFTER_A_PUSH = """\
# A ledger begun before there was a remote follows the first push. It must not go ahead of it,
# since a host makes the first branch that it gets the default one.
[ "$1" = committed ] && ref=$(grep -v '/probe-ledger$' | grep -m 1 -o 'refs/remotes/.*') || exit 0
git show-ref --quiet refs/heads/probe-ledger || exit 0
git show-ref --quiet refs/evalgap/published && exit 0
[ "$(git reflog -1 --format=%gs "$ref" 2>/dev/null)" = 'update by push' ] || exit 0"""


def install_hooks(workspace: WorkspaceFolder) -> None:
    """Raises if the leak scan cannot be installed. The other hook is a convenience."""
    git = Git(workspace.root)
    hooks = (git.top / git.text("rev-parse", "--git-path", "hooks")).resolve()
    by_hand = f"Add the line `{_CHECK} || exit` to it, or use pre-commit's `evalgap-check`."
    if not hooks.is_relative_to(git.common_dir):
        raise RuleError(
            f"core.hooksPath puts the hook at {hooks}/pre-commit, which others may share.\n"
            f"{by_hand}"
        )
    folder = f"./{workspace.root.resolve().relative_to(git.top).as_posix()}"
    _write(hooks / "reference-transaction", folder, _AFTER_A_PUSH, "evalgap hook --pushed")
    hook = hooks / "pre-commit"
    if _write(hook, folder, _BEFORE_A_COMMIT, _CHECK):
        return
    if hook.is_file() and _OURS.encode() in hook.read_bytes():
        raise RuleError(
            f"{hook} has been edited, and is left as it is.\n"
            "For a fresh one, move it away and run `evalgap hook`."
        )
    raise RuleError(f"{hook} is another hook, and is left as it is.\n{by_hand}")


def publish_ledger(workspace: WorkspaceFolder) -> None:
    """The user's own push has succeeded, so a failure only warns."""
    try:
        Registry.at(workspace.root).ledger().publish()
    except EvalgapError as error:
        log.warning(str(error))


def _write(path: Path, folder: str, opening: str, command: str) -> bool:
    """Whether it was written. Git keeps no copy of a hook, so nobody's lines are replaced."""
    quoted = {"folder": shlex.quote(folder), "python": shlex.quote(sys.executable)}
    script = _SCRIPT.format(ours=_OURS, opening=opening, command=command, **quoted)
    if path.is_symlink():
        return False
    if path.exists():
        existing = path.read_text("utf-8", errors="replace")
        if _VARYING.sub("", existing) != _VARYING.sub("", script):
            return False
    write_whole(path, script)
    path.chmod(0o755)
    return True
