-- Reads items, as many from the first as a few milliseconds allow.
--
-- Flags: no-writes
-- In:  skew, "whole" or "name" for how much of each row is wanted, and the ids, 4 bytes each.
-- Out: the records that there are, joined, then each row. That of a freed item is empty.
local hash, rows = require("store.lua.records.hash"), require("store.lua.catalog.rows")
local MOST_BYTES = 2 ^ 21
local reply, records, size, ids = { "" }, {}, 0, ARGV[3]
for at = 1, #ids, 4 do
  local id = struct.unpack("<I4", ids, at)
  local text = hash.get(rows.field(id))
  local record, packed = rows.record(id)
  size = size + #text
  if text ~= "" and ARGV[2] == "name" then
    text = string.sub(text, 1, LAYOUT.ITEM.size + LAYOUT.ITEM.unpack(text, 1).name_size)
  end
  reply[#reply + 1], records[#records + 1] = text, record and packed or nil
  if size > MOST_BYTES then break end
end
reply[1] = table.concat(records)
return reply
