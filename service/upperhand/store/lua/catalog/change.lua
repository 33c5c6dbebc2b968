-- Puts and removes items, all or none.
--
-- In:  skew, version, a random stamp, the most live items, 1 to remove only what has expired, the
--      number of names to remove, those names, then a row for each item to put.
-- Out: nothing if the version is another. Else how many items are live, then how many were added,
--      changed and removed; or only the first, if that would be too many and nothing was done.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return end
local head, rows = require("store.lua.records.head"), require("store.lua.catalog.rows")
local state = require("store.lua.catalog.state")
local sub, find, counters = string.sub, string.find, state.counters
local stamp, only_expired, first_put = ARGV[3] + 0, ARGV[5] == "1", 7 + ARGV[6]
local changes, removals, added, changed, removed = {}, {}, 0, 0, 0

-- The live ids are listed in pages, and the pages that have any in LIVE_PAGES.
local function page_of(id)
  local page = struct.pack("<I4", math.floor(id / LAYOUT.LIVE_PAGE))
  return LAYOUT.LIVE_IDS .. page, page
end

local function strike(field, entry)
  local text = hash.get(field)
  local at = find(text, entry, 1, true)
  while at % 4 ~= 1 do at = find(text, entry, at + 1, true) end
  hash.set(field, sub(text, 1, at - 1) .. sub(text, at + 4))
end

local function list(id)
  local field, page = page_of(id)
  if hash.get(field) == "" then hash.set(LAYOUT.LIVE_PAGES, hash.get(LAYOUT.LIVE_PAGES) .. page) end
  hash.set(field, hash.get(field) .. struct.pack("<I4", id))
end

local function unlist(id)
  local field, page = page_of(id)
  strike(field, struct.pack("<I4", id))
  if hash.get(field) == "" then strike(LAYOUT.LIVE_PAGES, page) end
end

local function remove(name)
  local id = rows.id_of(name)
  local row = id and rows.get(id)
  if not row or row.removed > 0 or only_expired and row.expires_at > head.now then return end
  local change = LAYOUT.ITEM_CHANGE.pack({ item = id, stamp = stamp })
  unlist(id)
  removed, changes[#changes + 1] = removed + 1, change
  if not rows.record(id) then return rows.free(id, name) end -- no decision names it
  row.removed, removals[#removals + 1] = stamp, change
  hash.set(rows.field(id), LAYOUT.ITEM.pack(row) .. sub(row.text, LAYOUT.ITEM.size + 1))
end

-- An item that comes back before it is freed has its id and its record again.
local function put(text)
  local header, at = LAYOUT.ITEM.unpack(text, 1)
  local name = sub(text, at, at + header.name_size - 1)
  local id = rows.id_of(name)
  local row = id and rows.get(id)
  if row and row.text == text then return end
  if not row then
    counters.last_id = counters.last_id + 1
    id = counters.last_id
    hash.set(rows.name_field(name), string.format("%.0f", id))
  end
  if row and row.removed == 0 then
    changed = changed + 1
  else
    added = added + 1
    list(id)
  end
  hash.set(rows.field(id), text)
  changes[#changes + 1] = LAYOUT.ITEM_CHANGE.pack({ item = id, stamp = stamp })
end

for i = 7, first_put - 1 do remove(ARGV[i]) end
for i = first_put, #ARGV do put(ARGV[i]) end
counters.live = counters.live + added - removed
if counters.live > ARGV[4] + 0 then return { counters.live } end
counters.changes = state.changes.append(counters.changes, changes)
counters.removals = state.removals.append(counters.removals, removals)
state.save()
head.commit()
return { counters.live, added, changed, removed }
