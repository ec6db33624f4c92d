"""Python tools and workflows for aedile.

The `main` module of a package holds functions under `@tool` and `@workflow`. They run in a sandbox with
no network and no folder, and a workflow reaches the world through its `Context` alone.
"""

from ._context import CallFailed, Context, QuestionDeclined, ToolContext
from ._declare import tool, workflow

__all__ = ["CallFailed", "Context", "QuestionDeclined", "ToolContext", "tool", "workflow"]
