-- What has happened to a catalog since a worker last looked.
--
-- Flags: no-writes
-- In:  skew, the numbers of the first change and of the first record that are wanted.
-- Out: the time, the head, the catalog's counters, then changes and records. Either is 0 if its
--      feed does not reach that far back, or that far forward.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local state = require("store.lua.catalog.state")
local CHANGES, RECORDS = 1000, 8000 -- each takes a worker some milliseconds
return {
  head.now, hash.get("head"), hash.get("catalog"),
  state.changes.read(ARGV[2] + 0, state.counters.changes, CHANGES + 1) or 0,
  state.updates.read(ARGV[3] + 0, state.counters.updates, RECORDS + 1) or 0,
}
