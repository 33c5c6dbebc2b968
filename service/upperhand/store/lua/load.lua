-- Out: an experiment's version, format and state (JSON); all nil if there is none.
return redis.call("HMGET", KEYS[1], "version", "format", "experiment")
