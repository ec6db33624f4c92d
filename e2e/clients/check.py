"""Calls the gateway with the official clients, as an app that changed only its base URL would.

usage: check.py URL KEY_FILE COMMAND...    COMMAND starts `aedile mcp`.
tests/embedded/gateway.rs serves the models that are named here.
"""

import asyncio
import json
import sys
import unittest
from pathlib import Path
from typing import Any, Literal

import anthropic
import httpx2
import openai
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from mcp import Client, StdioServerParameters

URL, KEY, COMMAND = sys.argv[1], Path(sys.argv[2]).read_text().strip(), sys.argv[3:]
# A scripted server of each format, and a real llama-server.
MODELS = ["legal-outside", "legal-inside", "smol"]
QUESTION = {"role": "user", "content": "Read contract.txt and tell me the monthly fee"}
CONTRACT = "Client: Acme\nMonthly fee: 4,200 EUR"
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
SAMPLING = {"max_tokens": 48, "extra_body": {"temperature": 0}}


class Capital(BaseModel):
    city: Literal["Paris"]


class OpenAi(unittest.TestCase):
    client = openai.OpenAI(base_url=f"{URL}/v1", api_key=KEY, max_retries=0)

    def ask(self, streamed: bool, **request: object) -> Any:  # noqa: ANN401
        if not streamed:
            return self.client.chat.completions.create(**request, **SAMPLING)
        counted = {"stream_options": {"include_usage": True}}
        with self.client.chat.completions.stream(**request, **SAMPLING, **counted) as stream:
            return stream.get_final_completion()

    def test_a_tool_is_called_and_its_result_is_used(self) -> None:
        tools = [{"type": "function", "function": {"name": "file_read", "parameters": SCHEMA}}]
        for model, streamed in [(model, streamed) for model in MODELS for streamed in (True, False)]:
            with self.subTest(model=model, streamed=streamed):
                first = self.ask(streamed, model=model, tools=tools, messages=[QUESTION])
                choice = first.choices[0]
                [call] = choice.message.tool_calls
                self.assertEqual((choice.finish_reason, call.function.name), ("tool_calls", "file_read"))
                self.assertEqual(json.loads(call.function.arguments), {"path": "contract.txt"})
                self.assertGreater(first.usage.prompt_tokens, 0)
                result = {"role": "tool", "tool_call_id": call.id, "content": CONTRACT}
                last = self.ask(
                    streamed, model=model, tools=tools, messages=[QUESTION, choice.message, result]
                )
                self.assertIn("4,200", last.choices[0].message.content)

    def test_structured_output(self) -> None:
        messages = [{"role": "user", "content": "The capital of France, as JSON"}]
        answer = self.client.chat.completions.parse(
            model="smol", messages=messages, response_format=Capital, **SAMPLING
        )
        self.assertEqual(answer.choices[0].message.parsed, Capital(city="Paris"))

    def test_embeddings(self) -> None:
        a, b, again = self.client.embeddings.create(model="vectors", input=["a fee", "a cat", "a fee"]).data
        self.assertEqual(len(a.embedding), 576)
        near, far = (sum(x * y for x, y in zip(a.embedding, it.embedding, strict=True)) for it in (again, b))
        self.assertGreater(near, far)

    def test_models_and_an_agent(self) -> None:
        self.assertLess(
            {"auto", "agent/reviewer", *MODELS}, {model.id for model in self.client.models.list()}
        )
        self.assertEqual(self.client.models.retrieve("agent/reviewer").id, "agent/reviewer")
        answer = self.ask(True, model="agent/reviewer", messages=[{"role": "user", "content": "Hi"}])
        self.assertEqual(answer.choices[0].message.content, "Hello.")

    def test_refusals_are_the_errors_that_the_client_knows(self) -> None:
        with self.assertRaisesRegex(openai.PermissionDeniedError, "restricted"):
            raised = {"x-aedile-class": "restricted"}
            self.ask(False, model="legal-outside", messages=[QUESTION], extra_headers=raised)
        with self.assertRaises(openai.AuthenticationError):
            self.client.with_options(api_key="made-up").models.list()


class Anthropic(unittest.TestCase):
    client = anthropic.Anthropic(base_url=URL, api_key=KEY, max_retries=0)

    def ask(self, streamed: bool, **request: object) -> Any:  # noqa: ANN401
        if not streamed:
            return self.client.messages.create(**request, **SAMPLING)
        with self.client.messages.stream(**request, **SAMPLING) as stream:
            return stream.get_final_message()

    def test_a_tool_is_called_and_its_result_is_used(self) -> None:
        tools = [{"name": "file_read", "input_schema": SCHEMA}]
        for model, streamed in [(model, streamed) for model in MODELS for streamed in (True, False)]:
            with self.subTest(model=model, streamed=streamed):
                first = self.ask(streamed, model=model, tools=tools, messages=[QUESTION])
                call = first.content[-1]
                self.assertEqual((first.stop_reason, call.name), ("tool_use", "file_read"))
                self.assertEqual(call.input, {"path": "contract.txt"})
                self.assertGreater(first.usage.input_tokens, 0)
                result = {"type": "tool_result", "tool_use_id": call.id, "content": CONTRACT}
                turns = [
                    {"role": "assistant", "content": first.content},
                    {"role": "user", "content": [result]},
                ]
                last = self.ask(streamed, model=model, tools=tools, messages=[QUESTION, *turns])
                self.assertIn("4,200", last.content[0].text)

    def test_structured_output(self) -> None:
        messages = [{"role": "user", "content": "The capital of France, as JSON"}]
        answer = self.client.messages.parse(
            model="smol", messages=messages, output_format=Capital, **SAMPLING
        )
        self.assertEqual(answer.parsed_output, Capital(city="Paris"))

    def test_models_and_a_refusal(self) -> None:
        self.assertIn("smol", [model.id for model in self.client.models.list()])
        with self.assertRaisesRegex(anthropic.NotFoundError, "/v1/models"):
            self.ask(True, model="absent", messages=[QUESTION])


class Mcp(unittest.TestCase):
    async def use(self, server: object, mode: str) -> None:
        async with Client(server, mode=mode) as client:
            self.assertEqual(
                [tool.name for tool in (await client.list_tools()).tools], ["reviewer", "run_outcome"]
            )
            answer = await client.call_tool("reviewer", {"message": "Hi"})
            self.assertEqual((answer.is_error, answer.content[0].text), (False, "Hello."))

    async def over_http(self, mode: str) -> None:
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, timeout=120) as http:
            await self.use(streamable_http_client(f"{URL}/mcp", http_client=http), mode)

    def test_the_current_revision_and_the_handshake_on_both_transports(self) -> None:
        for mode in ("auto", "legacy"):
            with self.subTest(mode=mode):
                asyncio.run(self.over_http(mode))
                asyncio.run(self.use(StdioServerParameters(command=COMMAND[0], args=COMMAND[1:]), mode))


unittest.main(argv=sys.argv[:1])
