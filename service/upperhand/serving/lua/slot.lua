-- Finds the decision that last showed an arm to a person, in a ranking or from a select.
local log, users = require("store.lua.records.log"), require("store.lua.records.users")

local LOOK_BACK = 2000 -- decisions of one id, which bounds the work for one outcome

local function newest(user, arm, wanted)
  local first, read = user.latest, 0
  while first and read < LOOK_BACK do
    local decision = log.read(first)
    if not decision then return end
    repeat
      if decision.arm == arm and wanted(decision) then return decision end
      decision, read = log.read(decision.number + 1), read + 1
    until not decision or decision.position <= 1
    first = users.previous(first)
  end
end

-- `records` are those of the person's ids. Only a decision that `wanted` accepts counts.
return function(records, arm, wanted)
  local found
  for _, user in ipairs(records) do
    local decision = newest(user, arm, wanted)
    if decision and (not found or decision.number > found.number) then found = decision end
  end
  return found
end
