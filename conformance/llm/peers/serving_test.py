"""`tercet chat` and `tercet serve` on a small random model, with OpenAI's own client."""

import contextlib
import http.client
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import psutil
import pytest
import tokenizers

import tercet
from conformance.llm.checkpoints import make_weights, save_folder

TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
HELLO = [{"role": "user", "content": "Hello"}]


def save(folder, template=TEMPLATE):
    save_folder(folder, make_weights(), max_position_embeddings=10**6)
    letters = {letter: i for i, letter in enumerate(["\n", *map(chr, range(32, 127))])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("model"))


def make_command(*arguments):
    return [sys.executable, "-m", "tercet", *map(str, arguments)]


@contextlib.contextmanager
def serve(folder, *flags, key="none"):
    command = make_command("serve", folder, "--port=0", *flags)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            yield openai.OpenAI(base_url=url, api_key=key, max_retries=0, timeout=60), process
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


def test_chat(folder):
    llm = tercet.llm.load(folder)
    (first,) = llm.generate([llm.encode_chat(HELLO)], max_tokens=9)
    turns = [*HELLO, {"role": "assistant", "content": first.text}, *HELLO]
    (second,) = llm.generate([llm.encode_chat(turns)], max_tokens=9)
    command = make_command("chat", folder, "--max-tokens=9")
    assert subprocess.check_output([*command, "Hello"], text=True) == f"{first.text}\n"
    answers = subprocess.check_output(command, input="Hello\nHello\n", text=True)
    assert answers == f"{first.text}\n{second.text}\n"


def test_a_template_runs_in_the_sandbox(tmp_path):
    llm = tercet.llm.load(save(tmp_path, "{{ messages.__class__.__mro__ }}"))
    with pytest.raises(tercet.Error, match="unsafe"):
        llm.encode_chat(HELLO)


def test_each_answer_is_the_one_that_it_gets_alone(folder):
    llm, choose = tercet.llm.load(folder), random.Random(0).choice
    cases = [
        (
            choose(["", "Be brief. " * 30]) + "Hello" * choose(range(1, 30)),
            {
                "max_tokens": choose(range(1, 30)),
                "temperature": choose([0, 1]),
                "top_p": choose([1, 0.8]),
                "seed": seed,
                "stop": choose(["e", "xy"]),
            },
            choose(["chat", "text"]),
            choose(["whole", "stream", "stream", "leave"]),
        )
        for seed in range(1000)
    ]

    def ask(prompt, options, kind, way):
        options = {"model": "any", "stream": way != "whole", **options}
        if kind == "chat":
            reply = client.chat.completions.create(
                messages=[{"role": "user", "content": prompt}], **options
            )
        else:
            reply = client.completions.create(prompt=prompt, **options)
        if way == "leave":
            return reply.close()
        choices = reply.choices if way == "whole" else [chunk.choices[0] for chunk in reply]
        key = "message" if way == "whole" else "delta"
        texts = [getattr(c, key).content if kind == "chat" else c.text for c in choices]
        return "".join(texts), choices[-1].finish_reason

    with serve(folder, "--cache-tokens=2048") as (client, process), ThreadPoolExecutor(16) as pool:
        answers, sizes = [], []
        for part in cases[:300], cases[300:]:
            answers += pool.map(lambda case: ask(*case), part)
            sizes.append(psutil.Process(process.pid).memory_info().rss)
    assert sizes[1] < 1.05 * sizes[0]
    for (prompt, options, kind, way), answer in zip(cases, answers, strict=True):
        tokens = (
            llm.encode_chat([{"role": "user", "content": prompt}]) if kind == "chat" else prompt
        )
        (alone,) = llm.generate([tokens], **options)
        assert way == "leave" or answer == (alone.text, alone.finish_reason)


def send(client, body, path="/v1/chat/completions", **headers):
    connection = http.client.HTTPConnection(urlsplit(str(client.base_url)).netloc, timeout=60)
    body = body if isinstance(body, bytes) else json.dumps(body)
    connection.request("POST", path, body, {"Content-Type": "application/json"} | headers)
    return connection


def test_bad_requests_name_their_cause(folder):
    with serve(folder, "--cache-tokens=256") as (client, _):
        for connection, status, cause in [
            (send(client, b"{"), 400, "Invalid JSON"),
            (send(client, b"[" * 10**5), 400, "Invalid JSON"),
            (send(client, {}), 400, "messages: Field required"),
            (send(client, {"messages": HELLO, "temperature": "hot"}), 400, "temperature"),
            (send(client, {"messages": HELLO, "n": 2}), 400, "n is not supported"),
            (send(client, {"messages": HELLO, "max_tokens": 999}), 400, "context of 256"),
            (send(client, {"prompt": [96]}, "/v1/completions"), 400, "96 is not a token"),
            (send(client, b" " * (5 << 20)), 413, "larger than"),
            (send(client, {"messages": HELLO}, **{"Content-Type": "text/plain"}), 415, "json"),
            (send(client, {"messages": HELLO}, Host="elsewhere.invalid"), 403, "Host"),
        ]:
            response = connection.getresponse()
            assert response.status == status and cause in json.load(response)["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_has_room_again_once_a_client_leaves(folder, stream):
    def wait_for(status):
        deadline = time.monotonic() + 30
        while send(client, {"messages": HELLO, "max_tokens": 1}).getresponse().status != status:
            assert time.monotonic() < deadline

    with serve(folder, "--max-requests=1") as (client, _):
        wait_for(200)
        endless = send(client, {"messages": HELLO, "stream": stream})
        time.sleep(1)
        wait_for(429)
        endless.close()
        wait_for(200)


def test_keys(folder):
    refused = subprocess.run(
        make_command("serve", folder / "none", "--host=host.invalid"), capture_output=True
    )
    assert refused.returncode == 1 and b"needs an API key" in refused.stderr
    with serve(folder, "--api-key=right", key="wrong") as (client, _):
        with pytest.raises(openai.AuthenticationError):
            client.models.list()
        assert [each.id for each in client.with_options(api_key="right").models.list()] == [
            folder.name
        ]
