-- What only some decisions have. `letter` is the kind, one of those in store/layout.py.
local hash, log = require("store.lua.records.hash"), require("store.lua.records.log")
local pack, unpack, sub = LAYOUT.ATTACHMENT.pack, LAYOUT.ATTACHMENT.unpack, string.sub
local CHUNK, field = LAYOUT.CHUNK, log.field
local attachments, header = {}, {}

-- Where a decision's entry starts in `text`, where its value does, and where the next entry does.
local function find(text, number)
  local at, slot = 1, number % CHUNK
  while at <= #text do
    local _, value_at = unpack(text, at, header)
    local past = value_at + header.length
    if header.slot == slot then return at, value_at, past end
    at = past
  end
end

function attachments.get(letter, number)
  local text = hash.get(field(letter, number))
  local at, value_at, past = find(text, number)
  return at and sub(text, value_at, past - 1)
end

-- For a decision that has none of this kind yet.
function attachments.add(letter, number, value)
  local name = field(letter, number)
  header.slot, header.length = number % CHUNK, #value
  hash.set(name, hash.get(name) .. pack(header) .. value)
end

function attachments.remove(letter, number)
  local name = field(letter, number)
  local text = hash.get(name)
  local at, _, past = find(text, number)
  if at then hash.set(name, sub(text, 1, at - 1) .. sub(text, past)) end
end

function attachments.refer(letter, number, to)
  attachments.add(letter, number, LAYOUT.REFERENCE.pack({ to = to }))
end

function attachments.referred(letter, number)
  local value = attachments.get(letter, number)
  return value and LAYOUT.REFERENCE.unpack(value, 1).to
end

return attachments
