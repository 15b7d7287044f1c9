import asyncio

import pytest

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
