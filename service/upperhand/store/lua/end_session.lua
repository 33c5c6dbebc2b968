-- Lists a dashboard session as ended, and drops those whose cookies have expired.
--
-- Flags: allow-oom
-- In:  skew, the session, the time and when its cookie expires (seconds).
redis.call("ZREMRANGEBYSCORE", KEYS[1], "-inf", ARGV[3])
return redis.call("ZADD", KEYS[1], ARGV[4], ARGV[2])
