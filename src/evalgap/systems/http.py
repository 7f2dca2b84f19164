"""The HTTP client of every provider, and the checks of a server's address, key and options.

A request goes to the audit's address with the audit's key, whatever the environment holds, and
follows no redirect. Nothing that the client raises leaves this module.
"""

import asyncio
import json
import logging
import os
import re
import socket
import ssl
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies

import httpx2
from pydantic import Field, JsonValue, ValidationError
from socksio import SOCKSError

from evalgap.files.json_fields import as_mapping
from evalgap.spec.base import UserRecord
from evalgap.spec.conversation import Request
from evalgap.spec.environment import PASSPHRASE_VARIABLE, SECRET_VARIABLE
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint
from evalgap.systems.http_errors import Rejection
from evalgap.systems.protocol import CallError
from evalgap.systems.untrusted import parse_json, wording_of

CONNECT_TIMEOUT_S = 10.0
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]
HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$")]
HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    # Naming evalgap here would be one more sign of a test.
    "User-Agent": f"python-httpx2/{httpx2.__version__}",
}

# A router may drop a connection that is silent while a model thinks.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
if hasattr(socket, "TCP_KEEPIDLE"):
    _KEEP_ALIVE.append((socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60))
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_VARIABLE_IN_HEADER = re.compile(r"\$\{(\w+)\}")
_SERVED_MODEL = "x-ms-served-model"
"""Azure names the snapshot here, where the body may name only the deployment."""


def address_errors(endpoint: Endpoint, *, required: bool = True) -> list[str]:
    """Sentences that quote neither field, since a key may have been pasted into one."""
    errors = []
    if endpoint.base_url is None:
        if required:
            errors.append("base_url is missing. Give the address, such as https://HOST/v1.")
    elif not _is_address(endpoint.base_url):
        errors.append("base_url is not an address. Write it as http(s)://HOST[:PORT]/PATH.")
    elif "@" in urlsplit(endpoint.base_url).netloc:
        errors.append("base_url holds a user name or password. Pass a key through api_key_env.")
    if endpoint.api_key_env and not _VARIABLE.fullmatch(endpoint.api_key_env):
        errors.append("api_key_env must be the name of an environment variable, not the key.")
    elif opens_registry(endpoint.api_key_env or ""):
        errors.append(
            "api_key_env names the secret that opens the registry, which no server may get. "
            "Put the server's API key in a variable of its own."
        )
    return errors


def read_api_key(endpoint: Endpoint) -> str | None:
    return endpoint.api_key_env and read_secret(endpoint, endpoint.api_key_env)


def opens_registry(variable: str) -> bool:
    return variable.upper() in (SECRET_VARIABLE, PASSPHRASE_VARIABLE)


def read_secret(endpoint: Endpoint, name: str) -> str:
    key = os.environ.get(name, "").strip()
    # Some keys would pass for a variable's name, but hardly for one in capitals.
    shown = name if name.isupper() else "that audit.yaml names"
    if not key:
        raise InputError(
            f'The environment variable {shown} is not set, and "{endpoint.model}" needs it.\n'
            "Put the key in it, or take the variable out of audit.yaml if the server needs none."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"The environment variable {shown} holds a character that no API key has.\n"
            "Copy the key again, on one line."
        )
    return key


def key_headers(key: str | None, header: str | None) -> dict[str, str]:
    if (header or "authorization").lower() == "authorization":
        return {"Authorization": f"Bearer {key}"} if key else {}
    return {header: key} if header and key else {}


def header_errors(endpoint: Endpoint) -> list[str]:
    """What is wrong with `options.headers`, beyond its form."""
    headers, errors = as_mapping(endpoint.options.get("headers")), []
    variables = _VARIABLE_IN_HEADER.findall(" ".join(map(str, headers.values())))
    if any(map(opens_registry, variables)):
        errors.append("options.headers names the registry's secret, which no server may get.")
    if any(name.lower() in ("content-length", "transfer-encoding") for name in headers):
        errors.append("options.headers cannot set the length or encoding of a request's body.")
    return errors


def with_headers(
    endpoint: Endpoint, usual: Mapping[str, str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The headers to send.

    Args:
        endpoint: Named in the error for a variable that is not set.
        usual: Ours, each of which gives way to a chosen header of the same name in any case.
        chosen: The audit's `options.headers`, in which ${NAME} is an environment variable.
    """

    def variable(match: re.Match[str]) -> str:
        return read_secret(endpoint, match[1])

    replaced = {name.lower() for name in chosen}
    headers = {name: value for name, value in usual.items() if name.lower() not in replaced}
    for name, value in chosen.items():
        headers[name] = _VARIABLE_IN_HEADER.sub(variable, value).strip()
    return headers


def silence_loggers(*sdks: str) -> None:
    """Holds their loggers at WARNING: below it they print what a server sends."""
    packages = (*sdks, "httpx", "httpx2", "httpcore", "httpcore2")
    for name in (*packages, *logging.root.manager.loggerDict):
        if name.partition(".")[0] in packages:
            logger = logging.getLogger(name)
            logger.setLevel(max(logger.level, logging.WARNING))


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and parts.scheme in ("http", "https") and url.isprintable() and " " not in url


class ServerOptions(UserRecord):
    """A field's docstring ends the sentence "options.NAME must be"."""

    key_header: HeaderName | None = None
    """the name of a header, such as api-key"""
    extra_body: dict[str, JsonValue] = Field(default={})
    """a mapping of request fields"""
    headers: dict[HeaderName, HeaderValue] = Field(default={})
    """a mapping of headers to quoted text, such as {X-Tenant: "${TENANT}"}"""


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """A request's fields, where later layers win and mappings are merged key by key."""
    body: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            nested = isinstance(value, dict) and isinstance(body.get(name), dict)
            body[name] = merged(body[name], value) if nested else value
    return body


def option_errors(endpoint: Endpoint, kind: type[UserRecord]) -> list[str]:
    fields = kind.model_fields
    try:
        kind.model_validate(endpoint.options)
    except ValidationError as error:
        return [
            f"options.{name} must be {fields[name].description}."
            if name in fields
            else f"The {endpoint.provider} provider has no option {name}. "
            f"It has {', '.join(fields)}."
            for name in dict.fromkeys(str(fault["loc"][0]) for fault in error.errors())
        ]
    return []


def server_errors(
    endpoint: Endpoint, kind: type[ServerOptions], reserved: Collection[str]
) -> list[str]:
    """`reserved` are the request fields that `extra_body` may not set."""
    taken = [
        f"options.extra_body cannot set {name}, which evalgap or the harness decides."
        for name in as_mapping(endpoint.options.get("extra_body"))
        if name in reserved
    ]
    return (
        address_errors(endpoint) + option_errors(endpoint, kind) + header_errors(endpoint) + taken
    )


def refuse(endpoint: Endpoint, errors: list[str]) -> None:
    if errors:
        raise InputError("\n".join(f'"{endpoint.model}": {error}' for error in errors))


def new_client(url: str) -> httpx2.AsyncClient:
    silence_loggers()
    # A proxy named in the environment could read plain HTTP; HTTPS only tunnels through.
    secure = urlsplit(url).scheme == "https"
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    direct = httpx2.AsyncHTTPTransport(limits=limits, trust_env=secure, socket_options=_KEEP_ALIVE)
    # With a transport of ours, the client would not look for a proxy.
    proxied = secure and getproxies().keys() & {"https", "all"}
    try:
        return httpx2.AsyncClient(
            transport=None if proxied else direct, limits=limits, trust_env=secure
        )
    except (ValueError, httpx2.InvalidURL):
        pass  # Its message quotes the proxy's address, which may hold a password.
    raise InputError(
        "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used.\n"
        "Write it as http://, https://, socks5:// or socks5h://HOST:PORT, or unset it."
    )


async def post_json(
    client: httpx2.AsyncClient,
    url: httpx2.URL | str,
    body: object,
    headers: Mapping[str, str],
    limit: float,
    cookies: httpx2.Cookies | None = None,
) -> httpx2.Response:
    """Raises `CallError` unless a whole response comes within `limit` seconds."""
    # Built apart from the client, whose own cookies would join all conversations.
    message = httpx2.Request(
        "POST",
        url,
        headers=headers,
        content=json.dumps(body),
        cookies=cookies,
        extensions={"timeout": {"connect": CONNECT_TIMEOUT_S}},
    )
    try:
        # The client's own timeout is for each read, which a server that drips bytes never reaches.
        async with asyncio.timeout(limit):
            return await client.send(message, follow_redirects=False)
    except TimeoutError:
        failure = timed_out(limit)
    except (httpx2.RequestError, SOCKSError) as error:
        failure = unreachable(error)
    # Outside the handlers, so that an exception that holds the request is not attached.
    raise failure


class HttpClient:
    """For a model's API. The makers' SDKs would take headers and tracing from the environment."""

    def __init__(
        self, endpoint: Endpoint, routes: Sequence[str], headers: Mapping[str, str] | None = None
    ) -> None:
        """`routes` are paths under the API's root; base_url may already end in one."""
        key, self._limit = read_api_key(endpoint), endpoint.limits.time_limit_s
        address = urlsplit(endpoint.base_url or "")
        query = dict(parse_qsl(address.query))
        path = address.path.rstrip("/")
        for route in routes:
            path = path.removesuffix(route)
            if route.startswith("/v1/"):
                path = path.removesuffix("/v1")
        # Azure's dated API reads a key from a header of its own, and `Bearer` as an Entra token.
        usual = "api-key" if "api-version" in query else "Authorization"
        header = str(endpoint.options.get("key_header") or usual)
        ours = {**HEADERS, **(headers or {}), **key_headers(key, header)}
        chosen = as_mapping(endpoint.options.get("headers"))
        self._headers = with_headers(endpoint, ours, chosen)
        variables = _VARIABLE_IN_HEADER.findall(" ".join(chosen.values()))
        self.secrets = " ".join([key or "", *(read_secret(endpoint, name) for name in variables)])
        """What it sends that no reply may be allowed to publish."""
        root = f"{address.scheme}://{address.netloc}{path}"
        self._urls = {route: httpx2.URL(root + route, params=query) for route in routes}
        self._client = new_client(root)

    async def post(
        self, route: str, body: dict[str, Any], request: Request
    ) -> dict[str, Any] | Rejection:
        """The response's JSON, or the server's refusal. Raises `CallError` if neither came."""
        url = self._urls[route]
        response = await post_json(self._client, url, body, self._headers, self._limit)
        data = parse_json(response.content)
        if not response.is_success:
            return Rejection(response.status_code, response.headers, data, wording_of(request))
        if _SERVED_MODEL in response.headers:
            data["model"] = response.headers[_SERVED_MODEL]
        failed = data.get("error") and not data.get("choices")
        return error_in_body(data["error"], request) if failed else data

    async def aclose(self) -> None:
        await self._client.aclose()


def timed_out(limit: float) -> CallError:
    hint = "Raise limits.timeout_s, or lower limits.concurrency."
    return CallError(f"no reply within {limit:g} s", "transient", hint=hint, slow=True)


def error_in_body(error: object, request: Request) -> Rejection:
    """Gateways send the headers early, and then put the real status in the body."""
    code = as_mapping(error).get("code")
    status = code if type(code) is int and 400 <= code < 600 else 200
    return Rejection(status, {}, {"error": error}, wording_of(request))


def unreachable(error: BaseException) -> CallError:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            hint = "For a private authority, name its certificate in SSL_CERT_FILE."
            return CallError(
                "its TLS certificate is not trusted", "endpoint", hint=hint, acted=False
            )
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx2.ProxyError | SOCKSError):
        hint = "Check HTTPS_PROXY or ALL_PROXY, or add the server's host to NO_PROXY."
        return CallError("the proxy refused the connection", "transient", hint=hint, acted=False)
    hint = "Check base_url, and that the server is running."
    unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
    acted = False if unsent else None
    return CallError("the connection failed", "transient", hint=hint, acted=acted, paid=not unsent)
