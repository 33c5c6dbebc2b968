-- A catalog's counters, which store/layout.py lists as CATALOG, and its feeds.
local hash, feed = require("store.lua.records.hash"), require("store.lua.catalog.feeds")
local pack, unpack = LAYOUT.CATALOG.pack, LAYOUT.CATALOG.unpack
local BLANK = string.rep("\0", LAYOUT.CATALOG.size)
local counters = LAYOUT.CATALOG.blank

hash.on_open(function()
  local stored = hash.get("catalog")
  unpack(stored ~= "" and stored or BLANK, 1, counters)
end)

return {
  counters = counters,
  -- The rings hold 260,000 changes and 65,000 records. A worker that is further behind than that
  -- reads all the items again, which then costs it little more.
  changes = feed("Fc", LAYOUT.ITEM_CHANGE.size, 256, 1024),
  updates = feed("Fu", LAYOUT.ITEM_RECORD.size, 32, 2048),
  removals = feed("Fr", LAYOUT.ITEM_CHANGE.size, 256),
  save = function()
    local stored = hash.get("catalog")
    hash.set("catalog", pack(counters) .. string.sub(stored, LAYOUT.CATALOG.size + 1))
  end,
}
