import asyncio
import shutil
import socket

import pytest

from benchmarks.serving import HOST, Server
from tagwright.server.connections import JoiningTransport


class RecordingTransport:
    def __init__(self):
        self.calls = []

    def write(self, content):
        self.calls.append(content)

    def close(self):
        self.calls.append("close")

    def pause_reading(self):
        self.calls.append("pause")

    def is_closing(self):
        return "close" in self.calls


@pytest.mark.parametrize(
    ("steps", "calls"),
    [
        ([b"head", b"body", "turn", b"next", "turn"], [b"headbody", b"next"]),
        ([b"head", b"body", "close", "turn"], [b"headbody", "close"]),
        ([b"head", "client leaves", "turn"], ["close"]),
        (["pause"], ["pause"]),
    ],
)
def test_the_writes_of_one_turn_are_sent_together_and_before_closing(steps, calls):
    inner = RecordingTransport()

    async def take_steps():
        outer = JoiningTransport(inner, asyncio.get_running_loop())
        actions = {"close": outer.close, "pause": outer.pause_reading, "client leaves": inner.close}
        for step in steps:
            if step == "turn":
                await asyncio.sleep(0)
            elif step in actions:
                actions[step]()
            else:
                outer.write(step)

    asyncio.run(take_steps())
    assert inner.calls == calls


def test_a_client_that_has_finished_sending_still_gets_its_reply(cooking_model, tmp_path):
    with Server(shutil.copy(cooking_model, tmp_path)) as server:
        for _ in range(5):
            with socket.create_connection((HOST, server.port)) as client, client.makefile("rb") as reply:
                client.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
                client.shutdown(socket.SHUT_WR)
                assert b'"status":"ready"' in reply.read()
