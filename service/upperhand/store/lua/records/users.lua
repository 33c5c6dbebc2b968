-- Each user's arm and latest decision.
local head, map = require("store.lua.records.head"), require("store.lua.records.map")("u")
local VALUE = "<I6HBB" -- decision number, arm, held out, diverted
local users = { flush = map.flush }

-- `since` is when the user got the arm. `diverted` means that another arm was shown after it.
function users.get(digest)
  local since, value = map.get(digest)
  if not since then return end
  local number, arm, held, diverted = struct.unpack(VALUE, value)
  return { since = since, number = number, arm = arm, held = held == 1, diverted = diverted == 1 }
end

function users.put(digest, since, number, arm, held, diverted)
  map.put(digest, since, struct.pack(VALUE, number, arm, held and 1 or 0, diverted and 1 or 0))
end

-- Notes which arm a known user has just seen.
function users.shown(digest, user, arm)
  if user and user.diverted ~= (arm ~= user.arm) then
    users.put(digest, user.since, user.number, user.arm, user.held, arm ~= user.arm)
  end
end

-- A user stays while their decision does, so that a reward by user can find it.
function users.sweep(life, limit)
  return map.sweep(life, limit, function(text, at)
    return struct.unpack(VALUE, text, at) >= head.first
  end)
end

return users
