-- Notes how far a restore has come. A script, so that replicas have it before the next step.
--
-- Flags: allow-oom
-- In:  skew, how many of the file's experiments it has put in place or is about to.
return redis.call("SET", KEYS[1], ARGV[2])
