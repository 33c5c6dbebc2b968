-- Adds or revokes a named key, and announces it in the same step, so that no worker misses it.
--
-- Flags: allow-oom
-- In:  KEYS: the keys by name, and subjects by when they changed. skew, the keys' subject, the
--      name, its record or "" to revoke it, and how many keys there may be.
-- Out: "done", or why not: "absent", "taken" or "full".
local mark_changed = require("store.lua.records.changed")
local subject, name, record, most = ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])

if record == "" then
  if redis.call("HDEL", KEYS[1], name) == 0 then return "absent" end
elseif redis.call("HLEN", KEYS[1]) >= most then
  return "full"
elseif redis.call("HSETNX", KEYS[1], name, record) == 0 then
  return "taken"
end
mark_changed(KEYS[2], subject)
return "done"
