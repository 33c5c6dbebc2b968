-- Reads what a worker keeps of an experiment.
--
-- Flags: no-writes
-- Out: its version, format, state and ids (both JSON), and how far it has migrated. Each is nil if
--      there is none.
return redis.call("HMGET", KEYS[1], "version", "format", "experiment", "ids", "migration")
