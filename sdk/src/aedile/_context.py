"""What tools and workflows are given as `ctx`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, overload

from . import _schema

Shape = TypeVar("Shape")

_STEP: ContextVar[str] = ContextVar("step")


class CallFailed(Exception):
    """A model call, an agent or a workflow failed, or was cancelled."""


class QuestionDeclined(CallFailed):
    """A person refused the question, or nobody answered it in time."""


@dataclass(frozen=True)
class ToolContext:
    """Who calls a tool."""

    namespace: str
    agent: str


class Host(Protocol):
    """The node, as a workflow sees it."""

    async def call(self, request: dict[str, Any]) -> Any: ...

    def report(self, step: str, state: str) -> None: ...


class Context:
    """A workflow's only way to the world. Each call passes the gate, and is recorded."""

    def __init__(self, host: Host, steps: Sequence[str]) -> None:
        self.llm = Llm(host)
        self.agents = Agents(host)
        self.workflows = Workflows(host)
        self.user = User(host)
        self._host = host
        self._steps = steps
        self._open: Counter[str] = Counter()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Opens a declared step. Calls are made inside one, and the run's status shows its state."""
        if name not in self._steps:
            raise ValueError(f"the step {name!r} is not in @workflow(steps={list(self._steps)})")
        token, state = _STEP.set(name), "Failed"
        self._open[name] += 1
        self._host.report(name, "Running")
        try:
            yield
            state = "Succeeded"
        finally:
            _STEP.reset(token)
            self._open[name] -= 1
            if not self._open[name]:
                self._host.report(name, state)


class _Service:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def _call(self, kind: str, **fields: object) -> Any:
        step = _STEP.get(None)
        if step is None:
            raise RuntimeError("a call through ctx must be inside `with ctx.step(NAME):`")
        return await self._host.call({"step": step, "request": {kind: fields}})


class Llm(_Service):
    @overload
    async def complete(self, prompt: str, *, system: str = ...) -> str: ...

    @overload
    async def complete(self, prompt: str, *, system: str = ..., output: type[Shape]) -> Shape: ...

    async def complete(self, prompt: str, *, system: str = "Do as asked.", output: Any = None) -> Any:
        """One model call, wherever the policy places it. With `output`, the answer is of that type."""
        schema = None if output is None else _schema.of_type(output)
        return await self._call("llm", prompt=prompt, system=system, schema=schema)


class Agents(_Service):
    async def run(self, name: str, message: str) -> Any:
        """Runs an Agent of this namespace. The answer is text, or JSON if it has an `output.schema`."""
        return await self._call("agent", name=name, message=message)


class Workflows(_Service):
    async def run(self, name: str, inputs: Mapping[str, object] | None = None) -> Any:
        """Runs a Workflow of this namespace, and gives its output."""
        return await self._call("workflow", name=name, inputs=dict(inputs or {}))


class User(_Service):
    async def ask(self, question: str, choices: Sequence[str] = ()) -> str:
        """Parks the run until a person answers. Raises `QuestionDeclined` if nobody does."""
        return str(await self._call("ask", question=question, choices=list(choices)))
