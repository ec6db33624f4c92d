"""Serves TensorZero in front of the model server at a URL, with nothing recorded, and prints its address."""

# mypy: disable-error-code="import-not-found"
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import tensorzero

Path("tensorzero.toml").write_text(f"""
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false

[models.stub]
routing = ["stub"]

[models.stub.providers.stub]
type = "openai"
api_base = "{sys.argv[1]}/v1/"
model_name = "stub"
api_key_location = "none"
""")
# The wheel holds the Rust gateway, and starts it on a port of its choice for whatever client it is given.
client = tensorzero.patch_openai_client(SimpleNamespace(), config_file="tensorzero.toml", async_setup=False)
print(client.base_url, flush=True)
signal.pause()
