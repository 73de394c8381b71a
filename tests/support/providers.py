"""A stand-in server on loopback with the protocols of OpenAI, Anthropic, Gemini and Ollama."""

import json
import math
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = {"openai": "gpt-4o", "anthropic": "claude-sonnet-4-20250514", "gemini": "gemini-2.0-flash"}
PATHS = {"openai": "/v1", "anthropic": "", "gemini": "/v1beta", "ollama": ""}
KEY_HEADERS = {"openai": "Authorization", "anthropic": "x-api-key", "gemini": "x-goog-api-key"}
KEYS = {
    "OPENAI_API_KEY": "test-key-for-openai",
    "ANTHROPIC_API_KEY": "test-key-for-anthropic",
    "GOOGLE_API_KEY": "test-key-for-gemini",
}
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 10
TRICKLE = 0.02  # seconds between two bytes


@dataclass
class Say:
    text: str
    finish: str = "complete"
    chances: dict = field(
        default_factory=dict
    )  # of the token that names the choice, and its rivals
    delay: float = 0
    trickle: float = 0  # seconds of white space before the body, never silent for long
    served: str = ""  # the model that the reply names, if not the usual one


@dataclass
class Fail:
    status: int
    message: str = "it failed"
    headers: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)


@dataclass
class Raw:
    body: bytes | None  # None drops the connection


@dataclass
class Seen:
    provider: str
    path: str
    key: str
    body: dict
    time: float

    @property
    def text(self):
        return json.dumps(self.body.get("messages") or self.body["contents"])


def right_and_certain(seen):
    said = re.search(r"partner said (\d)", seen.text)
    return Say(said[1] if said else "1")


class Providers(ThreadingHTTPServer):
    """Answers from `script` while it lasts, and then from `answer`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.answer, self.seen = [], right_and_certain, []
        self.in_flight = self.most_in_flight = 0
        self.guard, self.closed = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def address(self, provider="openai"):
        return f"http://127.0.0.1:{self.server_port}{PATHS[provider]}"

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/api/show"):  # LiteLLM asks Ollama about a model
            self.send(200, b"{}")
            return
        ends = {"completions": "openai", "messages": "anthropic", "generateContent": "gemini"}
        ends |= {"generate": "ollama", "chat": "ollama"}
        provider = ends[re.split("[/:]", self.path)[-1]]
        key = self.headers.get(KEY_HEADERS.get(provider, "Authorization"), "").removeprefix(
            "Bearer "
        )
        seen = Seen(provider, self.path, key, body, time.monotonic())
        with server.guard:
            server.seen.append(seen)
            scripted = server.script.pop(0) if server.script else None
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        action = scripted or server.answer(seen)
        server.closed.wait(getattr(action, "delay", 0))
        with server.guard:
            server.in_flight -= 1
        if isinstance(action, Fail):
            error = {
                "message": action.message,
                "type": "error",
                "code": action.status,
            } | action.more
            self.send(action.status, json.dumps({"error": error}).encode(), action.headers)
        elif isinstance(action, Say):
            reply = REPLIES[provider](action, body)
            reply |= {"model": action.served} if action.served else {}
            self.send(200, json.dumps(reply).encode(), spaces=round(action.trickle / TRICKLE))
        elif action.body is not None:
            self.send(200, action.body)

    def send(self, status, content, headers=(), spaces=0):
        with suppress(ConnectionError):  # the client may have timed out, or been killed
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": spaces + len(content)}
            for name, value in (usual | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            for _ in range(spaces):
                self.wfile.write(b" ")
                self.server.closed.wait(TRICKLE)
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def openai_reply(say, body):
    message = {"role": "assistant", "content": say.text}
    if say.finish == "refused":
        message = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
    finish = "length" if say.finish == "truncated" else "stop"
    choice = {"index": 0, "message": message, "finish_reason": finish}
    if say.chances and body.get("logprobs"):
        top = [{"token": t, "logprob": math.log(p), "bytes": None} for t, p in say.chances.items()]
        before = say.text.partition(top[0]["token"])[0]
        certain = {"token": before, "logprob": 0, "bytes": None, "top_logprobs": []}
        choice["logprobs"] = {"content": [certain, top[0] | {"top_logprobs": top}]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": f"stand-in for {body['model']}",
        "choices": [choice],
        "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
    }


def anthropic_reply(say, body):
    content = [{"type": "text", "text": say.text}] if say.text else []
    stop = {"complete": "end_turn", "truncated": "max_tokens", "refused": "refusal"}[say.finish]
    if body.get("tools") and say.finish == "complete":
        with suppress(ValueError):
            call = {"type": "tool_use", "id": "1", "name": body["tools"][0]["name"]}
            content, stop = [call | {"input": json.loads(say.text)}], "tool_use"
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": f"stand-in for {body['model']}",
        "content": content,
        "stop_reason": stop,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def gemini_reply(say, body):
    finish = {"complete": "STOP", "truncated": "MAX_TOKENS", "refused": "SAFETY"}[say.finish]
    candidate = {"index": 0, "finishReason": finish}
    if say.finish != "refused":
        candidate["content"] = {"role": "model", "parts": [{"text": say.text}]}
    if say.chances and body["generationConfig"].get("responseLogprobs"):
        top = [{"token": t, "logProbability": math.log(p)} for t, p in say.chances.items()]
        candidate["logprobsResult"] = {
            "topCandidates": [{"candidates": top}],
            "chosenCandidates": top[:1],
        }
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return {
        "candidates": [candidate],
        "usageMetadata": usage | {"totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS},
    }


def ollama_reply(say, body):
    message = {"message": {"role": "assistant", "content": say.text}}
    return (message if "messages" in body else {"response": say.text}) | {
        "model": body["model"],
        "done": True,
        "done_reason": "length" if say.finish == "truncated" else "stop",
        "prompt_eval_count": INPUT_TOKENS,
        "eval_count": OUTPUT_TOKENS,
    }


REPLIES = {
    "openai": openai_reply,
    "anthropic": anthropic_reply,
    "gemini": gemini_reply,
    "ollama": ollama_reply,
}
