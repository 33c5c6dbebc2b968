-- Makes an alias, with any aliases of its own, the same person as a user.
--
-- In:  skew, the user, the alias, the most aliases that a user may have, the time ("" for now).
-- Out: "linked", "duplicate", "taken" if the alias is another user's, or "full"; and the `ready`
--      field (see store/aliases.py).
local people, key = require("store.lua.records.people"), KEYS[1]

local function link(user, alias)
  local owner = people.user_of(alias)
  if owner == user then return "duplicate" end
  if owner ~= alias then return "taken" end
  local lines = people.lines(user) or user .. "\t0"
  local joining = people.ids(people.lines(alias) or alias .. "\t0")
  if #people.ids(lines) - 1 + #joining > ARGV[4] + 0 then return "full" end
  local time = ARGV[5] ~= "" and ARGV[5] or string.format("%.0f", require("store.lua.records.clock"))
  for _, id in ipairs(joining) do
    lines = lines .. "\n" .. id .. "\t" .. time
    redis.call("HSET", key, "a" .. id, user)
  end
  redis.call("HDEL", key, "u" .. alias)
  redis.call("HSET", key, "u" .. user, lines)
  redis.call("HSETNX", key, "ready", "0")
  return "linked"
end

return { link(people.user_of(ARGV[2]), ARGV[3]), redis.call("HGET", key, "ready") or "1" }
