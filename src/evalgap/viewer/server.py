"""Who may reach the pages. They show secrets, so only the person who started the server may.

It listens on loopback, and answers only a browser that has presented the printed token. Nothing
that it sends may be stored, framed or read by another site, and no request is logged.
"""

import logging
import os
import secrets
import signal
import socket
import threading
import traceback
import webbrowser
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import quote, urlencode
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, abort, g, jsonify, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug import Response
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from evalgap.spec.errors import EvalgapError, InputError

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
USUAL_PORT = 7357
"""The same for everyone, so that a colleague's link opens."""

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LARGEST_FORM = 64 * 1024
"""Well below the size from which Werkzeug would keep a body in a temporary file."""


class Guard:
    """Puts every page of `app` behind the token."""

    def __init__(self, app: Flask, port: int) -> None:
        self.token, self._session = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._single_use: set[str] = set()
        # Browsers share cookies between ports, so two viewers need two names.
        self._cookie = f"evalgap-{port}"
        app.config["MAX_CONTENT_LENGTH"] = _LARGEST_FORM
        app.logger.disabled = True  # It would print an exception's own text.
        app.before_request(self._admit)
        app.after_request(_with_headers)
        app.register_error_handler(Exception, _error_page)

    def single_use_token(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        self._single_use.add(token := secrets.token_urlsafe(32))
        return token

    def _admit(self) -> ResponseReturnValue | None:
        # Any port: a tunnel may forward another. A rebound DNS name never gets this far.
        if request.headers.get("Host", "").partition(":")[0] not in (HOST, "localhost"):
            abort(403, f"Open the viewer at {HOST}.")
        if request.method not in ("GET", "HEAD") and (
            request.headers.get("Origin") != request.host_url.rstrip("/")
        ):
            abort(403, "Only the viewer's own pages can change anything.")
        if request.endpoint == "static":
            return None
        offered = request.args.get("token", "")
        known = next((t for t in (self.token, *self._single_use) if _equal(offered, t)), None)
        if known:
            self._single_use.discard(known)
            rest = urlencode([pair for pair in request.args.items(True) if pair[0] != "token"])
            response = redirect(f"/{quote(request.path.lstrip('/'))}?{rest}".rstrip("?"))
            response.set_cookie(self._cookie, self._session, httponly=True, samesite="Strict")
            return response
        if not _equal(request.cookies.get(self._cookie, ""), self._session):
            return render_template("locked.html"), 403
        return None


def _equal(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def wants_json() -> bool:
    """Whether the page's script sent the request."""
    return request.headers.get("Accept") == "application/json"


def _error_page(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        status, message = error.code or 400, str(error.description)
    elif isinstance(error, EvalgapError):
        status, message = 400, str(error)
    else:
        # Its own text could quote a probe.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        status, message = 500, f"evalgap has a bug: {type(error).__name__} at {place}."
        log.warning(message)
    if wants_json():
        return jsonify(error=message, fields=g.get("fields", {})), status
    return render_template("error.html", message=message), status


class _Unlogged(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """A request's line holds the token."""


def serve(app: Flask, port: int | None, browser: bool, announce: Callable[[str], None]) -> None:
    """Until interrupted. `announce` gets the address as soon as it answers."""
    # A script's background job ignores Ctrl-C, and would go on showing secrets after the script.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        guard = Guard(app, port)
        # Threads hold the connections, and this one makes the pages, one at a time: the graders
        # can time a formula out only in the main thread.
        waiting: SimpleQueue[tuple[WSGIEnvironment, SimpleQueue[Response]]] = SimpleQueue()

        def hand_over(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
            page: SimpleQueue[Response] = SimpleQueue()
            waiting.put((environ, page))
            return page.get()(environ, start)

        server = make_server(
            HOST, port, hand_over, threaded=True, request_handler=_Unlogged, fd=listener.fileno()
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        announce(f"http://{HOST}:{port}/?token={guard.token}")
        if browser:
            address = f"http://{HOST}:{port}/?token={guard.single_use_token()}"
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            while True:
                environ, page = waiting.get()
                page.put(Response.from_app(app, environ, buffered=True))


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Port {port} cannot be used: {reason}.\nChoose another.") from None
