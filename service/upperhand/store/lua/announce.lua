-- Lists a subject as just changed and due for every job, or strikes it off.
--
-- Flags: allow-oom
-- In:  KEYS: subjects by when they changed, then by when each job is due. skew, the subject, and
--      1 if it exists.
local mark_changed = require("store.lua.records.changed")

if ARGV[3] ~= "1" then
  for i = 1, #KEYS do redis.call("ZREM", KEYS[i], ARGV[2]) end
  return 0
end
for i = 2, #KEYS do redis.call("ZADD", KEYS[i], 0, ARGV[2]) end
return mark_changed(KEYS[1], ARGV[2])
