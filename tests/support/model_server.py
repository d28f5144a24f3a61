"""A model that follows a script, served on loopback in the wire formats of four agent CLIs.

As a command, it wraps another: `model_server.py [--raise-loopback] PORT SCRIPT RECORD COMMAND...` serves for as long as
COMMAND runs, and adds each request to the file RECORD as a line of JSON.

The server keeps no place in the script. It counts the model's turns in the conversation that it is sent, so the steps
after a `say` are reached only by a CLI that really resumed, and a new conversation starts from the top.
"""

import base64
import fcntl
import json
import shlex
import signal
import socket
import struct
import subprocess
import sys
import threading
import uuid
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def write(path, content):
    """A step that writes a file, relative to the agent's current folder."""
    return {"do": "write", "path": str(path), "content": content}


def run(command):
    return {"do": "run", "command": command}


def say(text):
    """Ends a round."""
    return {"do": "say", "text": text}


def refuse(status):
    """A step that answers with one of `REFUSALS`, to every retry too."""
    return {"do": "refuse", "status": status}


def call(name, **arguments):
    """A tool call in one CLI's own terms."""
    return {"do": "call", "name": name, "arguments": arguments}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class Api:
    content_type = "text/event-stream"

    def encode(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".encode()


class Anthropic(Api):
    path = "/v1/messages"

    def turns(self, request):
        return sum(message["role"] == "assistant" for message in request["messages"])

    def write(self, path, content):
        # Claude Code will not overwrite a file that it has not read.
        return [call("Read", file_path=path), call("Write", file_path=path, content=content)]

    def run(self, command):
        return [call("Bash", command=command)]

    def events(self, turn, request):
        if turn["do"] == "say":
            block = {"type": "text", "text": ""}
            delta, reason = {"type": "text_delta", "text": turn["text"]}, "end_turn"
        else:
            block = {"type": "tool_use", "id": new_id("toolu"), "name": turn["name"], "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(turn["arguments"])}, "tool_use"
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request.get("model")}
        usage = {"input_tokens": 100, "output_tokens": 20}
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class Vertex(Anthropic):
    path = ":streamRawPredict"


class Bedrock(Anthropic):
    path = "/invoke-with-response-stream"
    content_type = "application/vnd.amazon.eventstream"

    def encode(self, event):
        named = {b":event-type": b"chunk", b":message-type": b"event"}
        headers = b"".join(bytes([len(name), *name, 7, 0, len(value), *value]) for name, value in named.items())
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
        lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        message = lengths + zlib.crc32(lengths).to_bytes(4) + headers + payload
        return message + zlib.crc32(message).to_bytes(4)


class Responses(Api):
    path = "/v1/responses"

    def turns(self, request):
        return sum(item.get("type") == "function_call" or item.get("role") == "assistant" for item in request["input"])

    def write(self, path, content):
        folder, path, content = map(shlex.quote, (str(Path(path).parent), path, content))
        return self.run(f"mkdir -p {folder} && printf %s {content} > {path}")

    def run(self, command):
        return [call("exec_command", cmd=command, login=False, yield_time_ms=30_000)]

    def events(self, turn, request):
        if turn["do"] == "say":
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn["text"]}]}
        else:
            arguments = json.dumps(turn["arguments"])
            item = {"type": "function_call", "call_id": new_id("call"), "name": turn["name"], "arguments": arguments}
            item |= {"namespace": turn["namespace"]} if "namespace" in turn else {}
        response = {"id": new_id("resp"), "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Gemini(Api):
    path = ":streamGenerateContent"

    def turns(self, request):
        return sum(content["role"] == "model" for content in request["contents"])

    def write(self, path, content):
        return [call("write_file", file_path=path, content=content)]

    def run(self, command):
        return [call("run_shell_command", command=command)]

    def events(self, turn, request):
        if turn["do"] == "say":
            part = {"text": turn["text"]}
        else:
            part = {"functionCall": {"name": turn["name"], "args": turn["arguments"]}}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class Chat(Api):
    path = "/v1/chat/completions"
    turns = Anthropic.turns

    def write(self, path, content):
        return [call("read", filePath=path), call("write", filePath=path, content=content)]

    def run(self, command):
        return [call("bash", command=command, description="Run a command")]

    def events(self, turn, request):
        if turn["do"] == "say":
            delta, reason = {"content": turn["text"]}, "stop"
        else:
            function = {"name": turn["name"], "arguments": json.dumps(turn["arguments"])}
            tool_call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
            delta, reason = {"tool_calls": [tool_call]}, "tool_calls"
        usage = {"prompt_tokens": 100, "completion_tokens": 20}
        return [
            {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
        ]


APIS = (Anthropic(), Vertex(), Bedrock(), Responses(), Gemini(), Chat())
REFUSALS = {
    401: {"type": "authentication_error", "status": "UNAUTHENTICATED", "message": "Scripted refusal"},
    403: {"type": "permission_error", "status": "PERMISSION_DENIED", "message": "Scripted denial"},
    429: {"type": "rate_limit_error", "status": "RESOURCE_EXHAUSTED", "message": "Scripted rate limit"},
}


def next_turn(api, steps, request):
    turns = []
    for step in steps:
        if step["do"] == "write":
            turns += api.write(step["path"], step["content"])
        elif step["do"] == "run":
            turns += api.run(step["command"])
        else:
            turns.append(step)
    taken = api.turns(request)
    return turns[taken] if taken < len(turns) else say("The script has ended.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock, self.server.record.open("a") as record:
            seen = {"path": self.path, "authorization": self.headers["Authorization"], "body": request}
            print(json.dumps(seen), file=record)
        api = next((api for api in APIS if self.path.partition("?")[0].endswith(api.path)), None)
        if api is None:
            self.send_error(404)
            return
        turn = next_turn(api, json.loads(self.server.script.read_text()), request)
        if turn["do"] == "refuse":
            error = {"type": "error", "error": REFUSALS[turn["status"]] | {"code": turn["status"]}}
            self.answer(turn["status"], "application/json", json.dumps(error).encode())
            return
        # A CLI offers no tools when it only wants a title for the conversation. Codex lists its own elsewhere.
        if not request.get("tools") and not isinstance(api, Responses):
            turn = say("A title")
        self.answer(200, api.content_type, b"".join(map(api.encode, api.events(turn, request))))

    def answer(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, port, script, record):
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.record, self.lock = script, record, threading.Lock()

    def handle_error(self, request, client_address):
        # A CLI that is stopped hangs up mid-request.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


def raise_loopback():
    """What `ip link set lo up` does, without needing that program."""
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def main(arguments):
    if arguments[0] == "--raise-loopback":
        raise_loopback()
        arguments = arguments[1:]
    port, script, record, *command = arguments
    server = Server(int(port), Path(script), Path(record))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    child = subprocess.Popen(command)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, frame: child.send_signal(number))
    code = child.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
