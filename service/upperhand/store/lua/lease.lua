-- Takes the experiments whose upkeep is due, so that each has one worker at a time.
--
-- In:  KEYS[1] scores names by when they are due. skew, how many, for how long (seconds).
-- Out: the time in milliseconds, then the names.
local time = redis.call("TIME")
local now = time[1] + time[2] / 1e6 + ARGV[1] / 1000
local due = redis.call("ZRANGEBYSCORE", KEYS[1], "-inf", now, "LIMIT", 0, ARGV[2])
for i = 1, #due do redis.call("ZADD", KEYS[1], now + ARGV[3], due[i]) end
return { math.floor(now * 1000), unpack(due) }
