-- Decisions' contexts, and their shapes. store/contexts.py describes both.
local hash = require("store.lua.records.hash")
local attachments = require("store.lua.records.attachments")
local CHECKSUM, sub = LAYOUT.SHAPE_CHECKSUM_SIZE, string.sub

-- Shapes never expire, so callers who keep inventing names may add only this much.
local ROOM, FIELD_COST = 1000000, 100 -- bytes

local function keeps(shape, checksum)
  local field = LAYOUT.SHAPE .. checksum
  local stored = hash.get(field)
  if stored ~= "" then return stored == shape end
  local used = (tonumber(hash.get("shapes")) or 0) + #shape + FIELD_COST
  if used > ROOM then return false end
  hash.set("shapes", string.format("%d", used))
  hash.set(field, shape)
  return true
end

return function(number, shape, context)
  if not keeps(shape, sub(context, 1, CHECKSUM)) then
    local header = string.rep("\0", CHECKSUM) .. LAYOUT.INLINE_SHAPE.pack({ length = #shape })
    context = header .. shape .. sub(context, CHECKSUM + 1)
  end
  attachments.add(LAYOUT.CONTEXT, number, context)
end
