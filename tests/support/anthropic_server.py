"""The loopback server, speaking Anthropic's protocol. A script's text becomes a message."""

from support.server import MODEL_VERSION, Response, Server


def message(*blocks, stop="end_turn", model=MODEL_VERSION, **usage):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": 10, "output_tokens": 2} | usage
    return Response(body | {"content": content, "stop_reason": stop, "usage": usage})


def thinking(text, signature="c2lnbmVk"):
    return {"type": "thinking", "thinking": text, "signature": signature}


def tool_use(name, id="toolu_01", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def error(status, kind, text="It failed.", **fields):
    return Response({"type": "error", "error": {"type": kind, "message": text, **fields}}, status)


class AnthropicServer(Server):
    provider = "anthropic"
    reply = staticmethod(message)
