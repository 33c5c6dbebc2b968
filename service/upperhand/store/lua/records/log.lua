-- The decision log: both the pending decisions and the export. store/layout.py gives the fields.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local pack, unpack, sub, floor = struct.pack, struct.unpack, string.sub, math.floor

-- time, arm, segment, position, pool, period, audience, probability, nonce, reward
local RECORD, SIZE, CHUNK, NONE = "<I6HHBBI4I4dI6d", 42, 18, 0 / 0
local log = {}
local fresh, users, from -- decisions made in this call, from number `from`
hash.on_open(function() fresh, users, from = {}, {}, head.next end)

local function field(letter, number) return letter .. pack("<I6", floor(number / CHUNK)) end

function log.append(arm, segment, position, pool, audience, probability, nonce, user)
  local number = head.next
  head.next = number + 1
  fresh[number - from + 1] = pack(RECORD, head.now, arm, segment, position, pool, head.period,
    audience, probability or NONE, nonce, NONE)
  if user then users[number] = user end
  return number
end

function log.flush()
  local number = from
  while number < head.next do
    local slot = number % CHUNK
    local last, name = math.min(number - slot + CHUNK, head.next) - 1, field("d", number)
    local added = table.concat(fresh, "", number - from + 1, last - from + 1)
    hash.set(name, slot > 0 and hash.get(name) .. added or added)
    if next(users) then
      -- An id holds no control character, so its slot can also be its separator.
      local ids = ""
      for each = number, last do
        if users[each] then ids = ids .. string.char(each % CHUNK) .. users[each] end
      end
      name = field("i", number)
      if ids ~= "" then hash.set(name, slot > 0 and hash.get(name) .. ids or ids) end
    end
    number = last + 1
  end
end

-- The values of a record, or nothing if it is not kept.
function log.read(number)
  if number < head.first or number >= head.next then return end
  if number >= from then return unpack(RECORD, fresh[number - from + 1]) end
  return unpack(RECORD, hash.get(field("d", number)), number % CHUNK * SIZE + 1)
end

function log.reward(number, reward)
  local function changed(text, ends)
    return sub(text, 1, ends - 8) .. pack("<d", reward) .. sub(text, ends + 1)
  end
  if number >= from then
    fresh[number - from + 1] = changed(fresh[number - from + 1], SIZE)
  else
    local name = field("d", number)
    hash.set(name, changed(hash.get(name), (number % CHUNK + 1) * SIZE))
  end
end

-- The first number after `number` that starts a chunk.
function log.boundary(number) return number - number % CHUNK + CHUNK end

-- Drops up to `limit` chunks wholly older than `time`. True if there may be more.
function log.trim(time, limit)
  for _ = 1, limit do
    local ends = log.boundary(head.first)
    local newest = log.read(math.min(ends, head.next) - 1)
    if not newest or newest >= time then return false end
    hash.set(field("d", head.first), "")
    hash.set(field("i", head.first), "")
    head.first, head.next = ends, math.max(head.next, ends)
  end
  return true
end

return log
