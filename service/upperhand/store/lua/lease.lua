-- Takes the subjects for which a job is due, so that each has one worker at a time.
--
-- Flags: allow-oom
-- In:  KEYS[1] scores subjects by when they are due. skew, how many, for how long, and the longest
--      that a job ever waits. Times are milliseconds.
-- Out: when the lease ends; how long until the next subject is due, or -1; then the subjects.
local now, key = require("store.lua.records.clock"), KEYS[1]
local ends = now + ARGV[3]
local due = redis.call("ZRANGEBYSCORE", key, "-inf", now, "LIMIT", 0, ARGV[2])
if #due == 0 then -- only a clock that ran ahead puts one so far off
  due = redis.call("ZRANGEBYSCORE", key, now + 2 * ARGV[4], "+inf", "LIMIT", 0, ARGV[2])
end
for i = 1, #due do redis.call("ZADD", key, ends, due[i]) end
local soonest = #due == 0 and redis.call("ZRANGE", key, 0, 0, "WITHSCORES")[2]
return { ends, soonest and soonest - now or -1, unpack(due) }
