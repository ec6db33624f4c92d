-- Each connection starts a run, or waits for the outcome of one that has been started.
-- The caller defines `start`, and the texts that each outcome has to hold as `expected`.
local started = {}
finished, wrong = 0, 0

function request()
  local run = table.remove(started)
  if run then
    return wrk.format("GET", "/api/v1/runs/" .. run .. "/outcome?waitMs=60000")
  end
  return wrk.format("POST", nil, nil, start)
end

function response(_, _, body)
  local function has(text)
    return body:find(text, 1, true)
  end
  if has('"phase":"Pending"') or has('"phase":"Running"') then
    return table.insert(started, body:match('"run":"(.-)"'))
  end
  for _, text in ipairs(expected) do
    if not has(text) then
      wrong = wrong + 1
      return wrong == 1 and print(body)
    end
  end
  finished = finished + 1
end
