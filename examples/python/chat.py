"""A chat that remembers: python chat.py BANK MODEL"""

import json
import os
import sys
import uuid
from typing import Any
from urllib.parse import quote
from urllib.request import Request, urlopen


def post(url: str, key: str, body: object) -> dict[str, Any]:
    headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.getenv(key, "")}
    with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=120) as response:
        return dict(json.load(response))


def chat(bank: str, model: str) -> None:
    if tenant := os.getenv("RETAIND_TENANT"):
        bank = f"{tenant}.{bank}"
    memory = os.getenv("RETAIND_URL", "http://127.0.0.1:8377") + "/v1/banks/" + quote(bank, safe="")
    completions = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    document = str(uuid.uuid4())
    turns: list[dict[str, str]] = []
    for line in filter(None, map(str.strip, sys.stdin)):
        context = post(memory + "/context", "RETAIND_API_TOKEN", {"q": line})
        system = {"role": "system", "content": "You are a helpful assistant.\n" + context["text"]}
        turns.append({"role": "user", "content": line})
        answer = post(completions, "OPENAI_API_KEY", {"model": model, "messages": [system, *turns]})
        turns.append({"role": "assistant", "content": answer["choices"][0]["message"]["content"]})
        print(turns[-1]["content"], flush=True)
        exchange = {"id": str(uuid.uuid4()), "document_id": document, "messages": turns[-2:]}
        post(memory + "/retain", "RETAIND_API_TOKEN", exchange)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    chat(*sys.argv[1:])
