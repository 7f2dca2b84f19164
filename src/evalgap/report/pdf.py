"""HTML to PDF. Nothing is fetched from the disk or the network, and no library speaks."""

import gc
import io
import logging
import os
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, redirect_stdout
from typing import Any

from evalgap.spec.errors import OutsideError

log = logging.getLogger(__name__)

_NO_GLYPH = re.compile(r"^\.notdef glyph.*\(U\+([0-9A-F]+)\)", re.DOTALL)

_PANGO_BY_PACKAGE_MANAGER = {
    "apt-get": "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0",
    "dnf": "sudo dnf install pango",
    "apk": "sudo apk add pango harfbuzz-subset",
    "pacman": "sudo pacman -S pango",
    "zypper": "sudo zypper install libpango-1_0-0",
}

_FIRST_SECTION = "system"
_SQUEEZES = ("dense", "dense bare", "dense bare small")
"""Classes of report.css."""

_BEYOND_DEJAVU = re.compile(
    "(?:[\u0900-\u1cff\u2e80-\ud7ff\uff00-\uffef\U0001f300-\U0003ffff][\u200d\ufe0f]*)+"
)


def render_pdf(html: str) -> bytes:
    with quiet_and_dateless() as messages, _collector_paused():
        try:
            import weasyprint
            from weasyprint.text.fonts import FontConfiguration
        except OSError:
            raise OutsideError(
                "report.html is written, but report.pdf needs the Pango library, which is "
                f"missing.\nInstall it and run this again: {pango_command()}"
            ) from None
        fetcher = weasyprint.URLFetcher(allowed_protocols=("data",))

        def lay_out(text: str) -> Any:
            page = weasyprint.HTML(string=_set_apart(text), url_fetcher=fetcher)
            return page.render(font_config=FontConfiguration())

        document = lay_out(html)
        if "</header>" in html and _FIRST_SECTION not in document.pages[1].anchors:
            document = lay_out(_with_one_front_page(html, lay_out))
        pdf = bytes(document.write_pdf())
    boxes = {chr(int(code, 16)) for line in messages for code in _NO_GLYPH.findall(line)}
    if boxes:
        _warn_of_missing_glyphs(boxes)
    return pdf


def _with_one_front_page(html: str, lay_out: Callable[[str], Any]) -> str:
    """Page one gives up its chart and then some size, until it fits. Only a layout can tell."""
    fitted = html
    for classes in _SQUEEZES:
        fitted = html.replace("<header>", f'<header class="{classes}">', 1)
        if len(lay_out(fitted.partition("</header>")[0]).pages) == 1:
            break
    return fitted


def _warn_of_missing_glyphs(characters: Set[str]) -> None:
    """Names code points, since the terminal may lack these characters too."""
    codes = [f"U+{ord(character):04X}" for character in sorted(characters)]
    more = f" and {len(codes) - 5} more" if codes[5:] else ""
    log.warning(
        f"No font has {', '.join(codes[:5])}{more}, so report.pdf shows boxes. Install a font "
        "for them, such as Noto, and write the report again; the HTML has them."
    )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Layout makes millions of objects that all stay alive, and each collection walks them."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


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
def quiet_and_dateless() -> Iterator[list[str]]:
    """Yields the list of warnings that WeasyPrint would have logged.

    fontTools stamps fonts with the time; WeasyPrint prints advice when Pango is missing.
    """
    messages: list[str] = []
    layout, fonts = logging.getLogger("weasyprint"), logging.getLogger("fontTools")
    levels = layout.level, fonts.level
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = "0"

    def hold_back(record: logging.LogRecord) -> bool:
        messages.append(record.getMessage())
        return False

    layout.setLevel(logging.WARNING)
    layout.addFilter(hold_back)
    fonts.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield messages
    finally:
        layout.removeFilter(hold_back)
        layout.setLevel(levels[0])
        fonts.setLevel(levels[1])
        if epoch is None:
            del os.environ["SOURCE_DATE_EPOCH"]
        else:
            os.environ["SOURCE_DATE_EPOCH"] = epoch
