"""The pipeline's messages, for someone who has typed options and has no audit.yaml or pool."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from evalgap.spec.errors import EvalgapError

_ADVISING_AN_AUDIT = ("evalgap.pipeline.draw", "evalgap.pipeline.fit", "evalgap.registry.spending")
"""These loggers speak of pools and sizes. What matters to a first look is in its results."""
_COLLECTING = "evalgap.pipeline.collect"
"""Its warnings tell of failed calls, and its other lines of looks."""
_OPTIONS = {
    "system.base_url": "--base-url",
    "base_url": "--base-url",
    "api_key_env": "--api-key-env",
    "limits.concurrency": "--concurrency",
    "max_tokens in the harness": "--max-tokens",
    "audit.yaml": "the options",
}


@contextmanager
def for_a_newcomer() -> Iterator[None]:
    """Rewords the errors raised in the block, and withholds what only an audit could act on."""
    loggers = [logging.getLogger(name) for name in (*_ADVISING_AN_AUDIT, _COLLECTING)]
    for logger in loggers:
        logger.addFilter(_is_of_use)
    try:
        yield
    except EvalgapError as error:
        error.args = (in_terms_of_options(str(error)),)
        raise
    finally:
        for logger in loggers:
            logger.removeFilter(_is_of_use)


def _is_of_use(record: logging.LogRecord) -> bool:
    record.msg, record.args = in_terms_of_options(record.getMessage()), ()
    return record.name == _COLLECTING and record.levelno >= logging.WARNING


def in_terms_of_options(message: str) -> str:
    message = re.sub(r"^.*?audit\.yaml(:\d+: | cannot run.*\n)", "", message, flags=re.MULTILINE)
    message = re.sub(r"\s*No use was spent\.", "", message)
    message = re.sub(r"`evalgap (run|draw|collect|grade) [^`]*`", "the same command again", message)
    for field, option in _OPTIONS.items():
        message = re.sub(rf"`?(?<![\w/]){re.escape(field)}\b`?", option, message)
    if re.search(r"\b(limits|options)\.[a-z]", message):
        message += "\nSettings such as these go in a YAML file, which --model-file names."
    return message
