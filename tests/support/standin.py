"""A strict stand-in for the Messages API on loopback. It plays a script, and proves only plumbing.

A script is a list of turns for each role. A turn is one of:
  {"answer": {...}}                      the final JSON
  {"text": "..."}                        any text
  {"tool": "name", "input": {...}}       a tool call
  {"edit": [path, old, new]}             short for a call of edit_files
  {"http": 429, "retry_after": 0}        an error before the stream
  {"break": "overloaded" | "cut" | "clean"}   trouble after the stream has begun
  {"hang": True}                         no reply until the stand-in is closed
with an optional "stop" (the stop reason), "output_tokens", and "wait" (until it is released).

It also answers at the paths of Bedrock and Vertex, in their forms. For Codex it plays texts and
tool calls in the form of the Responses API.
"""

import base64
import json
import re
import struct
import threading
import zlib
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.api_rules import violation

DONE = {"answer": {"status": "SUCCESS", "output": "Made the change."}}
_UNSCRIPTED = {
    "title": {"answer": {"title": "A title"}},
    "reviewer": {"answer": {"approved": True, "reason": "It does what was asked."}},
    "reflector": {"answer": {"root_cause": "The cause.", "alternative": "Another way."}},
}
_CLOUD_PATH = re.compile(
    r"^/model/(?P<bedrock>[^/]+)/invoke-with-response-stream$"
    r"|^/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(?P<vertex>.+):streamRawPredict$"
)
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def edit(path, old, new):
    return {"edit": [path, old, new]}


def call(tool, **arguments):
    return {"tool": tool, "input": arguments}


def plan(*files, **task):
    """A planner's answer, with one task."""
    usual = {"name": "Do it", "instruction": "Do it.", "done_when": {"kind": "tests_pass"}}
    return {"answer": {"summary": "Do it", "tasks": [{**usual, "files": files, **task}]}}


class StandIn:
    key = "sk-ant-stand-in-0123456789abcdef"

    def __init__(self):
        self.turns = defaultdict(list)
        self.requests = []  # (role, body)
        self.headers = []  # of each request
        self.violations = []
        self.plain_models = set()  # These know neither adaptive thinking nor effort.
        self.old_models = set()  # As on Bedrock, these refuse each newer field in turn.
        self.missing_models = set()
        self.hanging = threading.Event()
        self.released = threading.Event()
        self.sent = {}  # by thinking signature: what came before, and what was said
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, **turns):
        for role, more in turns.items():
            self.turns[role] += more

    def bodies(self, role):
        return [body for each, body in self.requests if each == role]

    def first_hears(self, words):
        """The number of the first request that has these words."""
        return next(n for n, (_, body) in enumerate(self.requests) if words in json.dumps(body))

    def openings(self, role):
        """The first message of each conversation."""
        return [b["messages"][0]["content"] for b in self.bodies(role) if len(b["messages"]) == 1]

    def tool_results(self):
        last = (body["messages"][-1]["content"] for _, body in self.requests)
        blocks = (block for content in last if isinstance(content, list) for block in content)
        return [block for block in blocks if block["type"] == "tool_result"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        standin = self.server.standin
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path
        if cloud := _CLOUD_PATH.search(path):
            if not body.pop("anthropic_version", None) or "model" in body:
                return self._error(400, "a cloud takes the version in the body, and no model")
            path, body["model"] = "/v1/messages", cloud["bedrock"] or cloud["vertex"]
            self.headers["anthropic-version"] = "in the body"
        standin.headers.append(self.headers)
        named = re.search(r"You are the (\w+) in greenloop", json.dumps(body.get("system", "")))
        role = named[1] if named else "other"
        if "Write the title in" in json.dumps(body.get("messages")):  # Claude Code asks for one.
            role = "title"
        standin.requests.append((role, body))
        if standin.key not in (self.headers["authorization"] or self.headers["x-api-key"] or ""):
            return self._error(401, "invalid key")
        if named and (problem := violation(path, self.headers, body, standin.sent)):
            standin.violations.append(problem)
            return self._error(400, problem)
        if body["model"] in standin.missing_models:
            return self._error(404, f"model: {body['model']}")
        if body["model"] in standin.plain_models:
            if "thinking" in body:
                return self._error(400, "adaptive thinking is not supported on this model")
            if "effort" in body.get("output_config", {}):
                return self._error(400, "This model does not support the effort parameter.")
        if body["model"] in standin.old_models and (field := _newer_field_in(body)):
            return self._error(400, f"{field}: Extra inputs are not permitted")
        turn = standin.turns[role].pop(0) if standin.turns[role] else _UNSCRIPTED.get(role)
        if turn is None:
            standin.violations.append(f"the script has no more turns for the {role}")
            return self._error(400, standin.violations[-1])
        if "wait" in turn:
            standin.hanging.set()
            standin.released.wait(120)
        if "http" in turn:
            return self._error(
                turn["http"], turn.get("message", "scripted"), turn.get("retry_after")
            )
        if turn.get("hang"):
            standin.hanging.set()
            standin.released.wait(120)
            self.close_connection = True
            return None
        return self._respond(turn) if path.endswith("/responses") else self._stream(body, turn)

    def _error(self, status, message, retry_after=None):
        error = {"type": _ERRORS.get(status, "api_error"), "message": message}
        extra = {} if retry_after is None else {"retry-after": str(retry_after)}
        self._send(status, "application/json", json.dumps({"type": "error", "error": error}), extra)

    def _send(self, status, kind, text, headers, short_by=0):
        data = text if isinstance(text, bytes) else text.encode()
        self.send_response(status)
        for name, value in {
            "content-type": kind,
            "content-length": len(data) + short_by,
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = self.close_connection or bool(short_by)

    def _respond(self, turn):
        """A tool is named as `namespace.name` or as `name`. Its input may be plain text."""
        number = len(self.server.standin.requests)
        if "tool" in turn:
            namespace, _, name = turn["tool"].rpartition(".")
            item = {"call_id": f"call_{number}", "name": name, "namespace": namespace or None}
            if isinstance(turn["input"], str):
                item |= {"type": "custom_tool_call", "input": turn["input"]}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(turn["input"])}
        else:
            content = [{"type": "output_text", "text": turn["text"]}]
            item = {"type": "message", "role": "assistant", "content": content}
        stream = [
            ("response.output_item.done", {"item": item}),
            ("response.completed", {"response": {"id": f"resp_{number}"}}),
        ]
        self._send(200, "text/event-stream", _as_events(stream), {})

    def _stream(self, body, turn):
        standin = self.server.standin
        number = len(standin.requests)
        if "edit" in turn:
            replacement = dict(zip(("path", "old", "new"), turn["edit"], strict=True))
            turn = {**turn, "tool": "edit_files", "input": {"replacements": [replacement]}}
        thought = {
            "type": "thinking",
            "thinking": f"Thought {number}.",
            "signature": f"sig{number}",
        }
        if "tool" in turn:
            said = {
                "type": "tool_use",
                "id": f"toolu_{number}",
                "name": turn["tool"],
                "input": turn["input"],
            }
            opened = {**said, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(turn["input"])}
        else:
            said = {"type": "text", "text": turn.get("text") or json.dumps(turn.get("answer", {}))}
            opened, delta = {**said, "text": ""}, {"type": "text_delta", "text": said["text"]}
        standin.sent[thought["signature"]] = body, [thought, said]
        size, warm = len(json.dumps(body)) // 4, len(body["messages"]) > 1
        usage = {
            "input_tokens": 10,
            "output_tokens": 1,
            "cache_read_input_tokens": size if warm else None,
            "cache_creation_input_tokens": None if warm else size,
        }
        message = {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
        }
        stop = turn.get("stop") or ("tool_use" if "tool" in turn else "end_turn")
        output = min(turn.get("output_tokens", 100), body["max_tokens"])
        stream = [
            (
                "message_start",
                {"message": {**message, "content": [], "stop_reason": None, "usage": usage}},
            ),
            (
                "content_block_start",
                {"index": 0, "content_block": {**thought, "thinking": "", "signature": ""}},
            ),
            (
                "content_block_delta",
                {"index": 0, "delta": {"type": "thinking_delta", "thinking": thought["thinking"]}},
            ),
            (
                "content_block_delta",
                {
                    "index": 0,
                    "delta": {"type": "signature_delta", "signature": thought["signature"]},
                },
            ),
            ("content_block_stop", {"index": 0}),
            ("content_block_start", {"index": 1, "content_block": opened}),
            ("content_block_delta", {"index": 1, "delta": delta}),
            ("content_block_stop", {"index": 1}),
            ("message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}),
            ("message_stop", {}),
        ]
        if "break" in turn:
            del stream[-3:]
        if turn.get("break") == "overloaded":
            stream.append(
                ("error", {"error": {"type": "overloaded_error", "message": "Overloaded"}})
            )
        if self.path.endswith("invoke-with-response-stream"):
            frames = b"".join(_aws_frame({"type": name, **data}) for name, data in stream)
            return self._send(200, "application/vnd.amazon.eventstream", frames, {})
        short_by = 99 * (turn.get("break") == "cut")
        return self._send(200, "text/event-stream", _as_events(stream), {}, short_by)


def _newer_field_in(body):
    fields = {
        "cache_control": "cache_control" in body,
        "tools.0.custom.strict": "strict" in body["tools"][0],
        "output_config.format": "format" in body.get("output_config", {}),
        "output_config": "output_config" in body,
    }
    return next((name for name, is_there in fields.items() if is_there), None)


def _as_events(stream):
    return "".join(
        f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in stream
    )


def _aws_frame(event):
    """One message of AWS's binary event stream: lengths, headers, payload, and two checksums."""
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    headers = b""
    for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event")):
        headers += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
