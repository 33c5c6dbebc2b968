-- Makes a finished copy, KEYS[2], the experiment KEYS[1].
--
-- Out: 1, or 0 if the experiment exists by now.
if redis.call("RENAMENX", KEYS[2], KEYS[1]) == 0 then return 0 end
return redis.call("PERSIST", KEYS[1])
