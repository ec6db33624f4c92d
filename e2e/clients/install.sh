#!/usr/bin/env bash
# Installs the official OpenAI, Anthropic and MCP clients, and prints the Python that has them.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

REQUIREMENTS=$ROOT/e2e/clients/requirements.txt

make_clients() {
  python3 -m venv .
  bin/pip install --quiet --no-compile --requirement "$REQUIREMENTS"
}

cached clients make_clients "$REQUIREMENTS"
echo "$CACHE/clients/bin/python"
