#!/usr/bin/env bash
# Wraps rustc. Only aedile's crates report coverage, so the fuzzer explores them and not their dependencies.
[[ ${CARGO_PKG_NAME:-} == aedile-* ]] || exec "$@"
exec "$@" --cfg fuzzing -C opt-level=1 -C debug-assertions -C passes=sancov-module \
  -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares}
