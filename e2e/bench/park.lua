-- Each connection starts a run, or waits until one that has been started stops.
-- native.py defines `start` and `phase`.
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
  local now = body:match('"phase":"(.-)"')
  if now == "Pending" or now == "Running" then
    table.insert(started, body:match('"run":"(.-)"'))
  elseif now == phase then
    finished = finished + 1
  else
    wrong = wrong + 1
    if wrong == 1 then print(body) end
  end
end
