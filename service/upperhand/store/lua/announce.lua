-- Lists a subject as just changed and due for every job, or strikes it off.
--
-- Flags: allow-oom
-- In:  KEYS: subjects by when they changed, then by when each job is due. skew, the subject, and
--      1 if it exists.
if ARGV[3] ~= "1" then
  for i = 1, #KEYS do redis.call("ZREM", KEYS[i], ARGV[2]) end
  return 0
end
local time, newest = redis.call("TIME"), redis.call("ZRANGE", KEYS[1], -1, -1, "WITHSCORES")[2]
local stamp = math.max(time[1] * 1000 + math.floor(time[2] / 1000), (newest or 0) + 1)
for i = 2, #KEYS do redis.call("ZADD", KEYS[i], 0, ARGV[2]) end
return redis.call("ZADD", KEYS[1], string.format("%.0f", stamp), ARGV[2])
