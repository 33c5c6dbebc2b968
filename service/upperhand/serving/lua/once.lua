-- A command with a request id runs once, and its repeats get the first answer.
local requests = require("store.lua.records.requests")

local REFUSALS = {
  refused = true, unknown_user = true, unknown_decision = true, before_reset = true, late = true,
  too_many_events = true, unknown_slot = true,
}

return function(step, command)
  local answer = requests.get(command.request, command.body)
  if answer then return answer end
  answer = step(command)
  if answer and not REFUSALS[answer] then requests.put(command.request, command.body, answer) end
  return answer
end
