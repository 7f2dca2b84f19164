"""A scriptable loopback server that speaks OpenAI's chat protocol.

    with Server(lambda seen: "42") as server:
        endpoint = server.endpoint()        # or server.base_url, for an audit.yaml
        ...
        assert server.requests[0].prompt == "..."

The script gets each request as `Seen` and returns the answer's text or a `Response`: see
`completion`, `failure`, `echo_error`, `stall` and `hang_up`. `in_turn` plays several in order.
`server.script` can be replaced at any time.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evalgap.spec.system import Endpoint

MODEL_VERSION = "test-model-0001"


@dataclass(frozen=True)
class Seen:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def prompt(self):
        """The last user message."""
        return next(m["content"] for m in reversed(self.messages) if m["role"] == "user")

    @property
    def text(self):
        """Every message, joined."""
        return "\n".join(message.get("content") or "" for message in self.messages)


@dataclass(frozen=True)
class Response:
    body: object = b""
    """Bytes are sent as they are, anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay_s: float = 0
    hang_up: bool = False


def completion(content="OK", *, finish="stop", model=MODEL_VERSION, usage=True, **message):
    """`usage` is a mapping, True to count words or None; other keywords go into the message."""
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": content, **message},
    }
    body = {"id": "c1", "object": "chat.completion", "created": 0, "choices": [choice]}
    if usage is True:
        words = max(1, len(str(content).split()))
        usage = {"prompt_tokens": 10, "completion_tokens": words, "total_tokens": 10 + words}
    return Response(body | {"model": model} | ({"usage": usage} if usage else {}))


def tool_call(name, arguments="{}", id="call_1"):
    """One entry for `completion(None, tool_calls=[...])`."""
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def failure(status, message="It failed.", *, headers=None, **error):
    return Response({"error": {"message": message, **error}}, status, headers or {})


def echo_error(seen, status=400):
    """An error that repeats the messages and the API key."""
    echo = f"Bad request: {seen.text} with {seen.headers.get('authorization')}"
    return failure(status, echo, code=echo, type=echo, param=echo)


def stall(seconds=3600, then="OK"):
    """Answers late. Closing the server ends the wait."""
    return replace(_response(then), delay_s=seconds)


def hang_up():
    return Response(hang_up=True)


def in_turn(*responses):
    """A script that gives these in order, and the last one from then on."""
    left, lock = list(responses), threading.Lock()

    def script(seen):
        with lock:
            return left.pop(0) if len(left) > 1 else left[0]

    return script


def _response(result):
    return completion(result) if isinstance(result, str) else result


class Server:
    provider = "openai"
    reply = staticmethod(completion)

    def __init__(self, script=lambda seen: "OK"):
        self.script = script
        self.requests = []
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._faults = []
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.base_url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def endpoint(self, **fields):
        defaults = {"provider": self.provider, "model": "test-model", "base_url": self.base_url}
        return Endpoint(**defaults | fields)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._faults:
            raise self._faults[0]

    def respond(self, seen):
        with self._lock:
            self.requests.append(seen)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            response = self.script(seen)
            response = self.reply(response) if isinstance(response, str) else response
            return hang_up() if self._closing.wait(response.delay_s) else response
        except Exception as fault:
            # A fault in a script fails the test, and does not pass for a flaky server.
            self._faults.append(fault)
            return failure(401)
        finally:
            with self._lock:
                self._at_once -= 1


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def finish(self):
        with suppress(ConnectionError):
            super().finish()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.owner.respond(Seen(self.path, headers, json.loads(sent)))
        if response.hang_up:
            raise ConnectionAbortedError
        body = response.body
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        standard = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (standard | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass
