-- Each connection starts a run, or waits for the outcome of one that has been started.
-- agent.py defines `start` and `answer`.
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
    table.insert(started, body:match('"run":"(.-)"'))
  elseif has(answer) and has('"toolCalls":1,') and has('"class":"internal"') then
    finished = finished + 1
  else
    wrong = wrong + 1
    if wrong == 1 then print(body) end
  end
end
