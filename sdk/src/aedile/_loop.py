"""An event loop that does the same each time that it is given the same answers in the same order.

It talks to the node only when every task is waiting, and takes one answer at a time. Its clock stands
still while a call is open, and it has no threads, so that nothing races an answer.
"""

import asyncio
import json
import selectors
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from ._channel import Channel
from ._context import CallFailed, QuestionDeclined

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Loop(asyncio.SelectorEventLoop):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._now = 0.0
        self._made = 0
        self._open: dict[int, asyncio.Future[Any]] = {}
        self._calls: list[object] = []
        self._steps: dict[str, str] = {}
        super().__init__(_Selector(self))

    def time(self) -> float:
        return self._now

    def run_in_executor(
        self, executor: object, func: Callable[[*Arguments], Result], *args: *Arguments
    ) -> asyncio.Future[Result]:
        async def inline() -> Result:
            return func(*args)

        return self.create_task(inline())

    async def call(self, request: dict[str, Any]) -> Any:
        # A copy, so that what cannot be sent fails in the caller, and later changes are not sent.
        self._calls.append(json.loads(json.dumps(request, allow_nan=False)))
        number, answer = self._made, self.create_future()
        self._made += 1
        self._open[number] = answer
        try:
            return await answer
        finally:
            del self._open[number]

    def report(self, step: str, state: str) -> None:
        self._steps[step] = state

    def take_turn(self) -> dict[str, object]:
        """What the workflow has done since the node last heard from it."""
        turn: dict[str, object] = {"calls": self._calls, "steps": self._steps}
        self._calls, self._steps = [], {}
        return turn

    def idle(self, timeout: float | None) -> float | None:
        """Called when no task can go on. Returns for how long to sleep."""
        if not self._open:
            self._now += timeout or 0
            return timeout
        self._channel.send(self.take_turn())
        answer = self._channel.receive()
        waiting = self._open.get(answer["call"])
        if waiting is not None and "error" in answer:
            waiting.set_exception((QuestionDeclined if answer["declined"] else CallFailed)(answer["error"]))
        elif waiting is not None:
            waiting.set_result(answer["output"])
        return 0


class _Selector(selectors.SelectSelector):
    def __init__(self, loop: Loop) -> None:
        super().__init__()
        self._loop = loop

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(0 if timeout == 0 else self._loop.idle(timeout))
