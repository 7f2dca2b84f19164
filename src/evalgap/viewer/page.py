"""What a page of the viewer is. To add one, write its module and list its `PAGE` in pages.py."""

from collections.abc import Callable
from dataclasses import dataclass

from flask.typing import ResponseReturnValue

from evalgap.viewer.session import Session

Response = ResponseReturnValue


def with_scores(session: Session) -> bool:
    return session.shown is not None


def with_replies(session: Session) -> bool:
    return bool(session.shown and session.shown.transcripts)


@dataclass(frozen=True)
class Page:
    """One address.

    Attributes:
        name: What `url_for` calls it.
        address: A Flask rule. Its variables are passed to `show` and `change` after the session.
        show: Draws the page.
        change: Takes the page's form, and redirects.
        title: Its name in the menu, if it has a place there.
        offered: Whether the menu lists it now.
    """

    name: str
    address: str
    show: Callable[..., Response] | None
    change: Callable[..., Response] | None = None
    title: str | None = None
    offered: Callable[[Session], bool] = with_scores
