#!/usr/bin/env bash
# Puts llama-server in $LLAMA/bin and the demo's model at $DEMO_MODEL.
# With the argument `server`, llama-server alone.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

HERE=$ROOT/e2e/model

make_llama() { conda_install "$LLAMA" 'llama.cpp=9222=cpu*'; }

make_model() {
  "$PYTHON/bin/python" "$HERE/download.py" source
  "$PYTHON/bin/python" "$HERE/to_gguf.py" source "$HERE/tools.jinja" f16.gguf
  "$LLAMA/bin/llama-quantize" f16.gguf "$DEMO_MODEL" Q8_0 &>quantize.log || die "$(<quantize.log)"
  rm -r source f16.gguf quantize.log
}

check_prerequisites
cached llama make_llama
if [[ ${1:-} != server ]]; then
  install_python
  cached model make_model "$HERE"/{download.py,to_gguf.py,tools.jinja}
fi
