"""HTML to PDF. Nothing is fetched from the disk or the network, and no library speaks."""

import io
import logging
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from evalgap.spec.errors import OutsideError

_PANGO_BY_PACKAGE_MANAGER = {
    "apt-get": "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0",
    "dnf": "sudo dnf install pango",
    "apk": "sudo apk add pango harfbuzz-subset",
    "pacman": "sudo pacman -S pango",
    "zypper": "sudo zypper install libpango-1_0-0",
}

_BEYOND_DEJAVU = re.compile(
    "(?:[\u0900-\u1cff\u2e80-\ud7ff\uff00-\uffef\U0001f300-\U0003ffff][\u200d\ufe0f]*)+"
)


def render_pdf(html: str) -> bytes:
    with quiet_and_dateless():
        try:
            import weasyprint
            from weasyprint.text.fonts import FontConfiguration
        except OSError:
            raise OutsideError(
                "report.html is written, but report.pdf needs the Pango library, which is "
                f"missing.\nInstall it and run this again: {pango_command()}"
            ) from None
        fetcher = weasyprint.URLFetcher(allowed_protocols=("data",))
        document = weasyprint.HTML(string=_set_apart(html), url_fetcher=fetcher)
        return bytes(document.write_pdf(font_config=FontConfiguration()))


def _set_apart(html: str) -> str:
    """Gives other scripts a font of their own.

    One character that no installed font has changes the encoding of the font that it was set in,
    and some PDF readers can then search none of that font's text. No attribute holds users' text.
    """
    head, mark, body = html.partition("<body>")
    return head + mark + _BEYOND_DEJAVU.sub(r'<span class="other-script">\g<0></span>', body)


def pango_command() -> str:
    platform: str = sys.platform
    if platform == "darwin":
        return "brew install pango"
    if platform == "win32":
        return "pacman -S mingw-w64-ucrt-x86_64-pango (in an MSYS2 shell)"
    for manager, command in _PANGO_BY_PACKAGE_MANAGER.items():
        if shutil.which(manager):
            return command
    return "conda install -c conda-forge pango"


@contextmanager
def quiet_and_dateless() -> Iterator[None]:
    """fontTools stamps fonts with the time; WeasyPrint prints advice when Pango is missing."""
    loggers = {log: log.level for log in map(logging.getLogger, ("weasyprint", "fontTools"))}
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = "0"

    # WeasyPrint sets its logger's level on import, so a level alone would not hold.
    def mute(_: logging.LogRecord) -> bool:
        return False

    for log in loggers:
        log.setLevel(logging.CRITICAL)
        log.addFilter(mute)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        for log, level in loggers.items():
            log.setLevel(level)
            log.removeFilter(mute)
        if epoch is None:
            del os.environ["SOURCE_DATE_EPOCH"]
        else:
            os.environ["SOURCE_DATE_EPOCH"] = epoch
