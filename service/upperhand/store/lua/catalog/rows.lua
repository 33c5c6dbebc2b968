-- An item's row and its record, by id. A row is an ITEM header, the name, then the arm as JSON.
local hash, state = require("store.lua.records.hash"), require("store.lua.catalog.state")
local rows = {}

function rows.field(id) return LAYOUT.ITEM_ROW .. struct.pack("<I4", id) end

function rows.record_field(id) return LAYOUT.ITEM_COUNTS .. struct.pack("<I4", id) end

function rows.name_field(name) return LAYOUT.ITEM_ID .. name end

-- Of an item that is live, or removed and not yet freed.
function rows.id_of(name) return tonumber(hash.get(rows.name_field(name))) end

-- The header, with the row's `text` and the item's `name`. Nothing once the item is freed.
function rows.get(id)
  local text = hash.get(rows.field(id))
  if text == "" then return end
  local row, at = LAYOUT.ITEM.unpack(text, 1)
  row.text, row.name = text, string.sub(text, at, at + row.name_size - 1)
  return row
end

-- Nothing if the item has not been shown since the last reset.
function rows.record(id)
  local text = hash.get(rows.record_field(id))
  if text == "" then return end
  local record = LAYOUT.ITEM_RECORD.unpack(text, 1)
  return record.resets == state.counters.resets and record or nil, text
end

function rows.free(id, name)
  hash.set(rows.field(id), "")
  hash.set(rows.record_field(id), "")
  hash.set(rows.name_field(name), "")
end

return rows
