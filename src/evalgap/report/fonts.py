"""DejaVu Sans, which is installed with matplotlib, cut down to the characters of one report."""

import base64
import io
import string
from functools import lru_cache
from importlib.metadata import distribution

from fontTools import subset  # type: ignore[import-untyped]
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]

from evalgap.report.pdf import quiet_and_dateless

_FILES = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}
# Nearly every report stays within these, so one process cuts the font once.
_USUAL = frozenset(string.printable + "\u00a0−–±×·…’“”•✓✗≥≤→‐○●◆")


def font_faces(text: str) -> str:
    """CSS that embeds the font. Characters that it lacks fall back to the system's fonts."""
    return _font_faces(_USUAL | frozenset(text))


@lru_cache(maxsize=4)
def _font_faces(characters: frozenset[str]) -> str:
    return "".join(
        f"@font-face{{font-family:Report;font-weight:{weight};"
        f"src:url(data:font/ttf;base64,{_cut(file, characters)})}}"
        for weight, file in _FILES.items()
    )


def _cut(file: str, characters: frozenset[str]) -> str:
    path = distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{file}")
    # A ligature would spoil searching the PDF; the licence in the name table has to stay.
    options = subset.Options(hinting=False, name_IDs=["*"], notdef_outline=True)
    options.layout_features = [name for name in options.layout_features if name != "liga"]
    cut = io.BytesIO()
    with quiet_and_dateless():
        font = TTFont(str(path), recalcTimestamp=False, recalcBBoxes=False)
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=sorted(map(ord, characters)))
        subsetter.subset(font)
        font.save(cut)
    return base64.b64encode(cut.getvalue()).decode()
