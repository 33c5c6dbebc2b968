-- Resets a catalog in place, since its items stay. The old log is left for free.lua.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local counts, periods = require("store.lua.records.counts"), require("store.lua.records.periods")
local state = require("store.lua.catalog.state")

-- `base` is the number of the next decision.
return function(base)
  local counters, totals = state.counters, periods.edit(0)
  if counters.stale_from >= counters.stale_past then counters.stale_from = head.first end
  counters.stale_past, counters.resets = base, counters.resets + 1
  counters.model, counters.trained_on, counters.trained_outcomes = 0, 0, 0
  head.decisions, head.held_out, head.outcomes = 0, 0, 0
  for bucket = 0, totals.buckets - 1 do hash.set(counts.field(0, bucket), "") end
  totals.size = 0
  hash.set(LAYOUT.CATALOG_MODEL, "")
  state.save()
end
