-- Ends a lease, unless the subject has been announced or taken by another worker since.
--
-- Flags: allow-oom
-- In:  KEYS[1] as in lease.lua. skew, the subject, when the lease ends, and how long until the job
--      is due again, or "" for not until the subject is announced.
if tonumber(redis.call("ZSCORE", KEYS[1], ARGV[2]) or -1) ~= ARGV[3] + 0 then return 0 end
if ARGV[4] == "" then return redis.call("ZREM", KEYS[1], ARGV[2]) end
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[1]
return redis.call("ZADD", KEYS[1], now + ARGV[4], ARGV[2])
