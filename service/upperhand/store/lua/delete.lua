-- Removes an experiment; Redis frees its memory in the background. A script, so that it runs
-- when Redis is full and is refused where others are.
--
-- Flags: allow-oom
-- In:  skew, and the version that it must have, or "" for any.
-- Out: 1; 0 if there was none; or -1 if it has another version.
local wanted = ARGV[2] or ""
if wanted ~= "" and (redis.call("HGET", KEYS[1], "version") or wanted) ~= wanted then return -1 end
return redis.call("UNLINK", KEYS[1])
