"""A tool and a workflow. Build with: aedile package build examples/python"""

import asyncio
from typing import Annotated, TypedDict

from aedile import Context, QuestionDeclined, tool, workflow


class Fee(TypedDict):
    monthly: float


@tool
def with_vat(net: float, rate: Annotated[float, "0.22 is 22%."] = 0.22) -> float:
    """Adds VAT to a net amount."""
    return round(net * (1 + rate), 2)


@workflow(steps=["read", "confirm", "report"])
async def fee_review(ctx: Context, contracts: list[str], threshold: float = 10_000) -> str:
    """Adds up the monthly fees, and asks before it reports a high total."""

    async def fee(contract: str) -> float:
        clause = await ctx.agents.run("reviewer", f"Quote the fee clause of {contract}.")
        return (await ctx.llm.complete(f"Give the monthly fee: {clause}", output=Fee))["monthly"]

    with ctx.step("read"):
        total = sum(await asyncio.gather(*map(fee, contracts)))

    if total > threshold:
        with ctx.step("confirm"):
            try:
                if await ctx.user.ask(f"The fees come to {total:,.0f}. Report?", ["yes", "no"]) == "no":
                    return "Not reported."
            except QuestionDeclined:
                return "Nobody confirmed."

    with ctx.step("report"):
        return await ctx.llm.complete(f"Write one sentence: the monthly fees total {total:,.0f}.")
