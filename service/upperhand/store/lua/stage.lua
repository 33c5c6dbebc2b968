-- Adds fields to a copy that a restore is building, which expires if the restore is abandoned.
--
-- In:  skew, 1 if these are the copy's first, then fields and values.
-- Out: 1, or 0 if Redis has evicted the copy.
if ARGV[2] ~= "1" and redis.call("EXISTS", KEYS[1]) == 0 then return 0 end
for i = 3, #ARGV, 2 do redis.call("HSET", KEYS[1], ARGV[i], ARGV[i + 1]) end
return redis.call("EXPIRE", KEYS[1], 6 * 3600)
