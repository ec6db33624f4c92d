"""The decorators, and the manifest that they amount to."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal, TypeVar

from . import _schema

Function = TypeVar("Function", bound=Callable[..., object])
Kind = Literal["tools", "workflows"]


@dataclass(frozen=True)
class Declared:
    kind: Kind
    function: Callable[..., Any]
    steps: tuple[str, ...] = ()

    def describe(self) -> dict[str, Any]:
        description = inspect.getdoc(self.function) or ""
        entry = {"description": description, "parameters": _schema.of_parameters(self.function)}
        return entry | ({"steps": self.steps} if self.kind == "workflows" else {})

    def call(self, ctx: object, arguments: dict[str, Any]) -> Any:
        takes_ctx = "ctx" in inspect.signature(self.function).parameters
        return self.function(**arguments, **({"ctx": ctx} if takes_ctx else {}))


def tool(function: Function) -> Function:
    """Offers a function to agents as `python__NAME`. Its docstring is what the model reads.

    It may be `async`, and may take a `ToolContext` as `ctx`. It returns text or anything JSON can hold.
    """
    return _mark(function, Declared("tools", function))


def workflow(*, steps: Sequence[str]) -> Callable[[Function], Function]:
    """Makes an `async` function a workflow. It takes a `Context` as `ctx`, and its inputs by name.

    After a restart it runs again from the top, and each call that it had made is answered from the
    record. It must therefore make the same calls when it is given the same answers.
    """
    if isinstance(steps, str):
        raise TypeError("steps is a list of names")

    def declare(function: Function) -> Function:
        is_async: bool = inspect.iscoroutinefunction(function)
        if not is_async:
            raise TypeError(f"the workflow {function.__name__} must be an `async def`")
        return _mark(function, Declared("workflows", function, tuple(steps)))

    return declare


def _mark(function: Function, declared: Declared) -> Function:
    function.__dict__["__aedile__"] = declared
    return function


def declarations(module: ModuleType) -> dict[Kind, dict[str, Declared]]:
    """What the module defines or imports, under the names that it has there."""
    found: dict[Kind, dict[str, Declared]] = {"tools": {}, "workflows": {}}
    for name, value in vars(module).items():
        declared = inspect.getattr_static(value, "__aedile__", None)
        if isinstance(declared, Declared):
            found[declared.kind][name] = declared
    return found


def manifest(module: ModuleType) -> dict[str, Any]:
    described = {
        kind: {name: declared.describe() for name, declared in named.items()}
        for kind, named in declarations(module).items()
    }
    return {"format": 1, "tools": described["tools"], "workflows": described["workflows"]}
