-- The decision log: both the pending decisions and the export.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local pack, unpack = LAYOUT.DECISION.pack, LAYOUT.DECISION.unpack
local sub, floor = string.sub, math.floor

local SIZE, CHUNK = LAYOUT.DECISION.size, LAYOUT.CHUNK
local log = {}
local fresh, from -- the records made in this call, from number `from`
hash.on_open(function() fresh, from = {}, head.next end)

local function field(letter, number) return letter .. struct.pack("<I6", floor(number / CHUNK)) end
log.field = field

-- Returns the decision's number.
function log.append(decision)
  local number = head.next
  head.next, fresh[number - from + 1] = number + 1, pack(decision)
  return number
end

hash.on_commit(function()
  local number, past = from, from + #fresh
  while number < past do
    local slot = number % CHUNK
    local last, name = math.min(number - slot + CHUNK, past) - 1, field("d", number)
    local added = table.concat(fresh, "", number - from + 1, last - from + 1)
    hash.set(name, slot > 0 and hash.get(name) .. added or added)
    number = last + 1
  end
end)

-- A decision with its `number`, or nothing if it is not kept.
function log.read(number)
  if number < head.first or number >= head.next then return end
  local decision
  if number >= from then
    decision = unpack(fresh[number - from + 1], 1)
  else
    decision = unpack(hash.get(field("d", number)), number % CHUNK * SIZE + 1)
  end
  decision.number = number
  return decision
end

-- Stores a decision that was read and changed.
function log.write(decision)
  local number = decision.number
  if number >= from then
    fresh[number - from + 1] = pack(decision)
  else
    local name, before = field("d", number), number % CHUNK * SIZE
    local text = hash.get(name)
    hash.set(name, sub(text, 1, before) .. pack(decision) .. sub(text, before + SIZE + 1))
  end
end

-- The first number after `number` that starts a chunk.
function log.boundary(number) return number - number % CHUNK + CHUNK end

-- Frees the chunk that holds this decision, and what is attached to it.
function log.drop(number)
  for letter in string.gmatch("d" .. LAYOUT.ATTACHMENTS, ".") do
    hash.set(field(letter, number), "")
  end
end

-- Drops up to `limit` chunks wholly older than `time`. True if there may be more.
function log.trim(time, limit)
  for _ = 1, limit do
    local ends = log.boundary(head.first)
    local newest = log.read(math.min(ends, head.next) - 1)
    if not newest or newest.time >= time then return false end
    log.drop(head.first)
    head.first, head.next = ends, math.max(head.next, ends)
  end
  return true
end

return log
