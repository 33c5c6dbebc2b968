-- The members of each eligible set, stored once under the id that the worker gave it.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local map = require("store.lua.records.map")("e")
local pack, unpack, SIZE = LAYOUT.REFERENCE.pack, LAYOUT.REFERENCE.unpack, LAYOUT.REFERENCE.size
local sets, used = {}, nil
hash.on_open(function() used = {} end)

-- A value is the last period that used the set, then its members.
local function digest(id) return string.rep(pack({ to = id }), LAYOUT.DIGEST_SIZE / SIZE) end

local function blocks_of(arms, seats)
  local masks, blocks = {}, {}
  for i = 1, #seats do
    local arm = arms[seats[i]]
    local block = math.floor(arm / 32)
    masks[block] = (masks[block] or 0) + 2 ^ (arm % 32)
  end
  local pack_block = LAYOUT.SET_BLOCK.pack
  for block, mask in pairs(masks) do
    blocks[#blocks + 1] = pack_block({ block = block, mask = mask })
  end
  return table.concat(blocks)
end

-- Notes that `period` uses the set of the arms in these seats, until `time` at the latest.
function sets.use(id, arms, seats, period, time)
  if used[id] == period then return end
  used[id] = period
  local _, value = map.get(digest(id))
  if value and unpack(value, 1).to >= period then return end
  local members = value and string.sub(value, SIZE + 1) or blocks_of(arms, seats)
  map.put(digest(id), time, pack({ to = period }) .. members)
end

function sets.members(id)
  local _, value = map.get(digest(id))
  return value and string.sub(value, SIZE + 1) or ""
end

function sets.sweep(life, limit)
  return map.sweep(life, limit, function(value) return unpack(value, 1).to > head.folded end)
end

return sets
