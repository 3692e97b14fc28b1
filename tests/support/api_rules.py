"""What the Messages API refuses with a 400. The stand-in refuses the same."""

import json

_FIELDS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "tools",
    "tool_choice",
    "stream",
    "thinking",
    "output_config",
    "cache_control",
    "metadata",
    "stop_sequences",
}


def violation(path, headers, body, sent):
    return next(filter(None, _violations(path, headers, body, sent)), None)


def _violations(path, headers, body, sent):
    yield path.partition("?")[0] != "/v1/messages" and f"no such path: {path}"
    yield not headers["anthropic-version"] and "anthropic-version is missing"
    yield (extra := body.keys() - _FIELDS) and f"not accepted: {sorted(extra)}"
    yield body.get("max_tokens", 0) < 1 and "max_tokens is missing"
    yield body.get("tool_choice", {}).get("type") in ("any", "tool") and "a tool may not be forced"
    yield (
        body.get("thinking", {"type": "adaptive"})["type"] != "adaptive" and "thinking is adaptive"
    )
    yield body["messages"][-1]["role"] != "user" and "the assistant's turn may not be prefilled"
    yield _count(body, "cache_control") > 4 and "more than four cache breakpoints"
    yield from _schemas(body)
    for index, message in enumerate(body["messages"]):
        yield not message["content"] and f"messages.{index} is empty"
        if message["role"] == "assistant":
            yield from _assistant_turn(body, index, sent)


def _assistant_turn(body, index, sent):
    blocks = body["messages"][index]["content"]
    if blocks[0].get("signature") not in sent:
        yield f"messages.{index} has lost its thinking block"
        return
    before, said = sent[blocks[0]["signature"]]
    given = [{key: value for key, value in block.items() if value is not None} for block in blocks]
    yield given != said and f"messages.{index} is not what the model said: {given}"
    yield body["messages"][:index] != before["messages"] and "an earlier message was changed"
    for part in ("system", "tools"):
        yield body.get(part) != before.get(part) and f"{part} changed within a conversation"
    calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    following = body["messages"][index + 1]["content"]
    blocks = following if isinstance(following, list) else []
    answers = [each.get("tool_use_id") for each in blocks]
    while answers and answers[-1] is None:  # Text may follow the results.
        answers.pop()
    yield calls != answers and f"messages.{index}: each tool_use needs its tool_result next"


def _schemas(body):
    strict = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
    yield len(strict) > 20 and "more than 20 strict tools"
    if output := body.get("output_config", {}).get("format"):
        strict.append(output["schema"])
    objects = [node for node in _nodes(strict) if node.get("type") == "object"]
    yield _count(strict, "oneOf") and "oneOf is not supported"
    yield (
        any(node.get("additionalProperties") is not False for node in objects) and "an open object"
    )
    optional = sum(len(node["properties"]) - len(node.get("required", ())) for node in objects)
    yield optional > 24 and f"{optional} optional parameters"
    yield _count(strict, "anyOf") > 16 and "more than 16 union-typed parameters"
    for schema in strict:
        for name, definition in schema.get("$defs", {}).items():
            yield f'"#/$defs/{name}"' in json.dumps(definition) and f"{name} is recursive"


def _nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _nodes(inner)


def _count(value, key):
    return sum(key in node for node in _nodes(value))
