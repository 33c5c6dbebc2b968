-- Removes an experiment; Redis frees its memory in the background. A script, so that it runs
-- when Redis is full and is refused where others are.
--
-- Flags: allow-oom
-- Out: 1, or 0 if there was none.
return redis.call("UNLINK", KEYS[1])
