-- The start of every wrk script: prints the line that harness.py reads.
local only_thread

function setup(thread)
  only_thread = thread
end

function done(all, latency)
  local failed = all.errors
  local errors = failed.connect + failed.read + failed.write + failed.status + failed.timeout
  print(only_thread:get("finished") or all.requests, all.duration, latency:percentile(50), latency:percentile(99),
    errors + (only_thread:get("wrong") or 0))
end
