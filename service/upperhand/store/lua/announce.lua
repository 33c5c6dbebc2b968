-- Lists an experiment as just changed and due for upkeep, or strikes it off.
--
-- In:  KEYS: names by when they are due, and by when they changed. skew, name, 1 if it exists.
if ARGV[3] ~= "1" then
  redis.call("ZREM", KEYS[1], ARGV[2])
  return redis.call("ZREM", KEYS[2], ARGV[2])
end
local time, newest = redis.call("TIME"), redis.call("ZRANGE", KEYS[2], -1, -1, "WITHSCORES")[2]
local stamp = math.max(time[1] * 1000 + math.floor(time[2] / 1000), (newest or 0) + 1)
redis.call("ZADD", KEYS[1], 0, ARGV[2])
return redis.call("ZADD", KEYS[2], string.format("%.0f", stamp), ARGV[2])
