"""The SDK as a node drives it: a real interpreter, spoken to over its standard streams."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

from aedile import _schema

HEADER = "import asyncio\nfrom aedile import *\n"


class Party(TypedDict):
    name: Annotated[str, "As registered."]
    kind: NotRequired[Literal["firm", "person"]]


class Tree(TypedDict):
    branches: list[Tree]


def turns(mode: str, code: str, *answers: object, **arguments: object) -> list[dict]:
    start = {"name": "f", "arguments": arguments, "namespace": "legal", "agent": "clerk"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(HEADER + code)
        done = subprocess.run(
            [sys.executable, "-B", "-P", "-m", "aedile", mode],
            input="".join(json.dumps(line) + "\n" for line in (start, *answers)),
            env={"PYTHONPATH": str(Path(_schema.__file__).parents[1])},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
    return [json.loads(line) for line in done.stdout.splitlines()]


def messages(turn: dict) -> list[str]:
    return [call["request"]["agent"]["message"] for call in turn["calls"]]


class Schemas(unittest.TestCase):
    def test_parameters_become_an_object(self) -> None:
        def f(ctx: object, parties: list[Party], rate: float = 0.5, note: str | None = None) -> None: ...

        party = {
            "name": {"type": "string", "description": "As registered."},
            "kind": {"enum": ["firm", "person"]},
        }
        closed = {"type": "object", "additionalProperties": False}
        properties = {
            "parties": {"type": "array", "items": closed | {"properties": party, "required": ["name"]}},
            "rate": {"type": "number", "default": 0.5},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        }
        self.assertEqual(
            _schema.of_parameters(f), closed | {"properties": properties, "required": ["parties"]}
        )

    def test_what_json_cannot_hold_is_refused(self) -> None:
        for kind, words in [(set[int], "is not JSON"), (dict[int, str], "is not JSON"), (Tree, "itself")]:
            self.assertRaisesRegex(TypeError, words, _schema.of_type, kind)
        self.assertRaisesRegex(TypeError, "needs a type", _schema.of_parameters, lambda x: x)
        self.assertRaisesRegex(TypeError, "given by name", _schema.of_parameters, lambda *x: x)


class Tools(unittest.TestCase):
    def test_printing_does_not_disturb_the_result(self) -> None:
        code = "print('a')\n@tool\nasync def f(ctx: ToolContext, n: int): print('b'); return [ctx.agent, n]"
        self.assertEqual(turns("tool", code, n=3), [{"end": {"output": ["clerk", 3]}}])

    def test_an_error_says_where_it_was_raised(self) -> None:
        [turn] = turns("tool", "@tool\ndef f():\n    return {}['fee']")
        self.assertEqual(turn["end"], {"error": "KeyError: 'fee' (main.py, line 5)"})

    def test_a_result_must_be_json(self) -> None:
        [turn] = turns("tool", "@tool\ndef f(): return float('nan')")
        self.assertIn("not JSON compliant", turn["end"]["error"])


class Workflows(unittest.TestCase):
    def test_the_order_of_calls_follows_from_the_order_of_answers(self) -> None:
        code = """
@workflow(steps=["work"])
async def f(ctx: Context):
    async def branch(name):
        with ctx.step("work"):
            first = await asyncio.wait_for(ctx.agents.run("a", name), 0.001)
            return await ctx.agents.run("a", await asyncio.to_thread(str.upper, first))
    return await asyncio.gather(branch("x"), branch("y"))
"""
        answers = [{"call": call, "output": text} for call, text in [(1, "y"), (0, "x"), (2, "2"), (3, "3")]]
        said = turns("workflow", code, *answers)
        self.assertEqual([messages(turn) for turn in said], [["x", "y"], ["Y"], ["X"], [], []])
        self.assertEqual([turn["steps"].get("work") for turn in said], ["Running", *[None] * 3, "Succeeded"])
        self.assertEqual(said[-1]["end"], {"output": ["3", "2"]})

    def test_a_declined_question_can_be_caught(self) -> None:
        code = """
@workflow(steps=["ask"])
async def f(ctx: Context):
    try:
        with ctx.step("ask"):
            await ctx.user.ask("Go?", ["yes"])
    except QuestionDeclined as error:
        await asyncio.sleep(0.01)
        return str(error)
"""
        asked, ended = turns("workflow", code, {"call": 0, "error": "refused", "declined": True})
        self.assertEqual(asked["calls"][0]["request"], {"ask": {"question": "Go?", "choices": ["yes"]}})
        self.assertEqual((ended["steps"], ended["end"]), ({"ask": "Failed"}, {"output": "refused"}))

    def test_calls_belong_to_a_declared_step(self) -> None:
        head = "@workflow(steps=['a'])\nasync def f(ctx: Context):\n    "
        for body, words in [
            ("await ctx.llm.complete('x')", "inside"),
            ("with ctx.step('b'): 1", "'b' is not"),
        ]:
            [turn] = turns("workflow", head + body)
            self.assertIn(words, turn["end"]["error"])

    def test_the_manifest_describes_tools_and_steps(self) -> None:
        code = "@tool\ndef g(): 'Greets.'\n@workflow(steps=['a'])\nasync def f(ctx: Context): pass"
        [turn] = turns("describe", code)
        manifest = turn["end"]["output"]
        self.assertEqual(manifest["tools"]["g"]["description"], "Greets.")
        self.assertEqual(manifest["workflows"]["f"]["steps"], ["a"])
