"""Where CI can get the evalgap that is running here. No package index has it."""

import json
import re
from importlib.metadata import distribution
from urllib.parse import urlsplit

_PLAIN = re.compile(r"[\w.:/@#=&+%~-]+", re.ASCII)


def own_source() -> str:
    return public_source(distribution("evalgap").read_text("direct_url.json"))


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
