-- Changes nothing, but fails wherever a write would: Redis is full, a replica, or cannot save.
return redis.call("DEL", KEYS[1])
