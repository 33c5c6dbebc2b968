-- Notes that every experiment follows aliases (see store/aliases.py), if there are any.
return redis.call("EXISTS", KEYS[1]) == 1 and redis.call("HSET", KEYS[1], "ready", "1")
