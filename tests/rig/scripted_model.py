#!/usr/bin/env python3
"""A scripted model server for running real coding-agent CLIs offline.

Standard library only; listens on 127.0.0.1 only. The protocol follows the path:

    .../messages                            Anthropic Messages  (Claude Code)
    .../responses                           OpenAI Responses    (Codex)
    .../chat/completions                    OpenAI Chat         (OpenCode, Qwen Code)
    .../models/M:[stream]GenerateContent    Gemini              (Gemini CLI)

A script is a JSON list of steps. The last step repeats for ever.

    {"text": "Done."}
    {"tool": "Write", "args": {"file_path": "/repo/a.txt", "content": "hi"}}
    {"tool": "apply_patch", "input": "*** Begin Patch..."}   Responses free-form tool
    {"status": 429, "message": "...", "type": "...", "headers": {}, "extra": {}}
    {"stall": ["program", "arg"], "env": {}}    runs that, and leaves the request unanswered

With "find", a pattern, each FOUND in a step becomes its first match in the request.
With "for_key", a step repeats until a request comes without that key in its headers.

A request that offers no tools is taken for a side call (a title, say): it gets
`side_text` and uses up no step. Pass every_request=True (--every-request) when
the main conversation has no tools. Error steps answer side calls too.

    python3 scripted_model.py script.json [--port N] [--log FILE]    prints its URL

    with ScriptedModel([{"text": "Done."}]) as model:
        ...  # point the CLI at model.url, then look at model.requests
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKENS_IN, TOKENS_CACHED, TOKENS_OUT = 1000, 200, 50  # cached is part of TOKENS_IN

ERROR_NAMES = {  # status: (Anthropic type, OpenAI code, Google status)
    400: ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
    404: ("not_found_error", "model_not_found", "NOT_FOUND"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "server_error", "INTERNAL"),
    503: ("api_error", "server_error", "UNAVAILABLE"),
    529: ("overloaded_error", "server_error", "UNAVAILABLE"),
}


# Each protocol maps (step, model, request number) to (plain body, stream events).


def anthropic(step, model, n):
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{n}", "name": step["tool"], "input": step["args"]}
        opening, stop = {**block, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["args"])}
    else:
        block = {"type": "text", "text": step["text"]}
        opening, stop = {**block, "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step["text"]}
    usage = {
        "input_tokens": TOKENS_IN - TOKENS_CACHED,
        "cache_read_input_tokens": TOKENS_CACHED,
        "output_tokens": TOKENS_OUT,
    }
    message = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model, "usage": usage}
    return {**message, "content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": TOKENS_OUT}},
        {"type": "message_stop"},
    ]


def responses(step, model, n):
    if "tool" not in step:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": content}
    elif "input" in step:
        item = {"type": "custom_tool_call", "call_id": f"call_{n}", "name": step["tool"], "input": step["input"]}
    else:
        arguments = json.dumps(step["args"])
        item = {"type": "function_call", "call_id": f"call_{n}", "name": step["tool"], "arguments": arguments}
    usage = {
        "input_tokens": TOKENS_IN,
        "input_tokens_details": {"cached_tokens": TOKENS_CACHED},
        "output_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    body = {"id": f"resp_{n}", "model": model, "output": [item], "usage": usage}
    return body, [
        {"type": "response.created", "response": {"id": body["id"]}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": body},
    ]


def chat(step, model, n):
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["args"])}
        call = {"index": 0, "id": f"call_{n}", "type": "function", "function": function}
        message, stop = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    else:
        message, stop = {"role": "assistant", "content": step["text"]}, "stop"
    usage = {
        "prompt_tokens": TOKENS_IN,
        "prompt_tokens_details": {"cached_tokens": TOKENS_CACHED},
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    head = {"id": f"chatcmpl-{n}", "created": 0, "model": model}
    chunk = {**head, "object": "chat.completion.chunk"}
    choice = {"index": 0, "message": message, "finish_reason": stop}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
        "[DONE]",
    ]


def gemini(step, model, n):
    part = {"functionCall": {"name": step["tool"], "args": step["args"]}} if "tool" in step else {"text": step["text"]}
    body = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": TOKENS_IN,
            "cachedContentTokenCount": TOKENS_CACHED,
            "candidatesTokenCount": TOKENS_OUT,
            "totalTokenCount": TOKENS_IN + TOKENS_OUT,
        },
    }
    return body, [body]


PROTOCOLS = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


def error_body(protocol, step):
    """The error in the protocol's own envelope; step["extra"] is merged into it."""
    status = step["status"]
    anthropic_type, openai_code, google_status = ERROR_NAMES.get(status, ERROR_NAMES[500])
    error = {"message": step.get("message", f"scripted error {status}"), **step.get("extra", {})}
    if protocol is anthropic:
        return {"type": "error", "error": {"type": step.get("type", anthropic_type), **error}}
    if protocol is gemini:
        return {"error": {"code": status, "status": google_status, **error}}
    kind = step.get("type", openai_code)
    return {"error": {"type": kind, "code": kind, **error}}


def offers_tools(body):
    """Codex lists the tools of some models in an input item, not under "tools"."""
    items = body.get("input") if isinstance(body.get("input"), list) else []
    return bool(body.get("tools")) or any(item.get("tools") for item in items)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.record(self, {})
        # 426 makes Codex fall back from WebSocket to HTTP at once.
        self.reply(426 if self.headers.get("Upgrade") else 404, "")

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        try:
            body = json.loads(self.read_body())
        except ValueError:
            self.server.record(self, {})
            return self.reply(400, '{"error": {"message": "body is not plain JSON"}}')
        n = self.server.record(self, body)
        path = urlsplit(self.path).path
        if path.endswith(("/count_tokens", ":countTokens")):
            return self.reply(200, json.dumps({"input_tokens": TOKENS_IN, "totalTokens": TOKENS_IN}))
        protocol = next((p for suffix, p in PROTOCOLS.items() if path.endswith(suffix)), None)
        if protocol is None:
            return self.reply(404, '{"error": {"message": "no such path"}}')
        step = self.server.next_step(body, str(self.headers))
        if "find" in step and (found := re.search(step["find"], json.dumps(body))):
            step = json.loads(json.dumps(step).replace("FOUND", found[0]))
        if "stall" in step:
            subprocess.run(step["stall"], env=step["env"], capture_output=True, check=True)
            self.connection.settimeout(120)
            return self.rfile.read()
        if "status" in step:
            return self.reply(step["status"], json.dumps(error_body(protocol, step)), step.get("headers"))
        plain, events = protocol(step, body.get("model", "scripted"), n)
        if body.get("stream") or path.endswith(":streamGenerateContent"):
            return self.reply(200, "".join(map(sse, events)), {"Content-Type": "text/event-stream"})
        return self.reply(200, json.dumps(plain))

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return data

    def reply(self, status, text, headers=None):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # CLIs drop their connections when they exit
            super().handle()

    def log_message(self, *args):
        pass


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class ScriptedModel(ThreadingHTTPServer):
    """Plays `steps` and keeps every request, headers too: use dummy keys only."""

    def __init__(self, steps, port=0, log=None, side_text="Scripted side reply", every_request=False):
        if not steps:
            raise ValueError("a script needs at least one step")
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.log, self.side_text, self.every_request = steps, log, side_text, every_request
        self.requests = []
        self.position = 0
        self.lock = threading.Lock()

    def record(self, handler, body):
        entry = {
            "time": time.time(),
            "method": handler.command,
            "path": handler.path,
            "headers": {name.lower(): value for name, value in handler.headers.items()},
            "body": body,
        }
        with self.lock:
            self.requests.append(entry)
            if self.log:
                print(json.dumps(entry), file=self.log, flush=True)
            return len(self.requests)

    def next_step(self, body, headers):
        with self.lock:
            step = self.steps[min(self.position, len(self.steps) - 1)]
            if "for_key" in step:
                if step["for_key"] in headers:
                    return step
                self.position += 1
                step = self.steps[self.position]
            if self.every_request or offers_tools(body):
                self.position += 1
                return step
            return step if "status" in step else {"text": self.side_text}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("script", type=argparse.FileType(), help="JSON list of steps")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--log", type=argparse.FileType("a"), help="append requests here as JSON lines")
    parser.add_argument("--every-request", action="store_true", help="requests without tools use up steps too")
    args = parser.parse_args()
    server = ScriptedModel(json.load(args.script), args.port, args.log, every_request=args.every_request)
    print(server.url, flush=True)
    try:
        server.serve_forever()
    except KeyboardInterrupt:
        server.server_close()


if __name__ == "__main__":
    main()
