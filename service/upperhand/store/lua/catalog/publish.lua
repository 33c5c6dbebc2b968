-- Stores a catalog's model, unless the experiment has changed since training began.
--
-- In:  skew, version, the model, its stamp, how many decisions and outcomes there were.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return 0 end
local head, state = require("store.lua.records.head"), require("store.lua.catalog.state")
local counters = state.counters
hash.set(LAYOUT.CATALOG_MODEL, ARGV[3])
counters.model, counters.trained_on, counters.trained_outcomes = ARGV[4] + 0, ARGV[5] + 0, ARGV[6] + 0
state.save()
head.commit()
return 1
