"""The hash under which the ledger remembers production's system prompt."""

import hashlib

from evalgap.spec.audit import Audit


def prompt_digest(audit: Audit) -> str:
    """The same hash as the report shows."""
    return hashlib.sha256((audit.harness.production.system_prompt or "").encode()).hexdigest()
