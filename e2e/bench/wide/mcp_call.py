"""An exposed agent called through /mcp, beside the same run through the native API."""

import json

import agent
from harness import ANSWER, SECONDS, row, serve, wrk

CALL = {"name": agent.NAME, "arguments": {"message": agent.QUESTION}}
BODY = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": CALL})
SCRIPT = f"""
wrk.method, wrk.body = "POST", [[{BODY}]]
wrk.headers["Accept"] = "application/json, text/event-stream"
wrong = 0
function response(_, _, body)
  if not body:find([[{ANSWER}]], 1, true) then wrong = wrong + 1 end
end
"""
LOAD_SECONDS = max(1, SECONDS // 3)

with agent.model() as model, serve(agent.resources(model)) as server:
    alone, loaded = (wrk(server, "/mcp", connections, SCRIPT, LOAD_SECONDS) for connections in (1, 32))
    native = agent.load(server, 32, LOAD_SECONDS)
row("An agent through /mcp, one caller", alone.median_ms, "ms")
row("  32 callers", loaded.per_second, "runs/s", ("native API", native.per_second))
