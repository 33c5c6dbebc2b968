-- Frees a few milliseconds' worth of removed items, and of the log from before a reset.
--
-- Flags: allow-oom
-- In:  skew, version.
-- Out: 1 if there is more to do at once, else 0.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return 0 end
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local rows, state = require("store.lua.catalog.rows"), require("store.lua.catalog.state")
local counters = state.counters
local ITEMS, CHUNKS = 500, 200

local function free_log()
  for _ = 1, CHUNKS do
    if counters.stale_from >= counters.stale_past then return false end
    log.drop(counters.stale_from)
    counters.stale_from = log.boundary(counters.stale_from)
  end
  return true
end

-- An item goes once every kept decision is later than the last change to its record.
local function free_items()
  local oldest = log.read(head.first)
  for _ = 1, ITEMS do
    if counters.freed == counters.removals then return false end
    local entry = state.removals.read(counters.freed, counters.removals, 1)
    local removal = LAYOUT.ITEM_CHANGE.unpack(entry, 1)
    local row, record = rows.get(removal.item), rows.record(removal.item)
    if row and row.removed == removal.stamp then -- else it has come back since
      if oldest and record and record.at >= oldest.time / 1000 then return false end
      rows.free(removal.item, row.name)
    end
    state.removals.drop(counters.freed)
    counters.freed = counters.freed + 1
  end
  return true
end

local more = free_log() or free_items()
state.save()
head.commit()
return more and 1 or 0
