-- Makes a job due for a subject after a delay, or strikes the subject off.
--
-- Flags: allow-oom
-- In:  KEYS[1] as in lease.lua. skew, the subject, the delay in milliseconds or "", and
--      when the caller's lease ends or "". A lease that has been replaced changes nothing.
local score = redis.call("ZSCORE", KEYS[1], ARGV[2])
if ARGV[4] ~= "" and tonumber(score or -1) ~= ARGV[4] + 0 then return 0 end
if ARGV[3] == "" then return redis.call("ZREM", KEYS[1], ARGV[2]) end
local now = require("store.lua.records.clock")
return redis.call("ZADD", KEYS[1], now + ARGV[3], ARGV[2])
