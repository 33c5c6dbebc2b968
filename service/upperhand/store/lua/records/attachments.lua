-- What only some decisions have. `letter` is the kind, one of those in store/layout.py.
local hash, log = require("store.lua.records.hash"), require("store.lua.records.log")
local unpack, sub = LAYOUT.ATTACHMENT.unpack, string.sub
local CHUNK, field = LAYOUT.CHUNK, log.field
local attachments, header, used = {}, {}, nil
hash.on_open(function() used = {} end)

-- The field "attached" lists the kinds that have been used, so that the others cost no reads.
local function is_used(letter)
  if used[letter] == nil then used[letter] = string.find(hash.get("attached"), letter) ~= nil end
  return used[letter]
end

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
  if used[letter] == false or not is_used(letter) then return end
  local text = hash.get(field(letter, number))
  local at, value_at, past = find(text, number)
  return at and sub(text, value_at, past - 1)
end

-- For a decision that has none of this kind yet.
function attachments.add(letter, number, value)
  if not used[letter] and not is_used(letter) then
    hash.set("attached", hash.get("attached") .. letter)
    used[letter] = true
  end
  local name = field(letter, number)
  local before = LAYOUT.ATTACHMENT.pack({ slot = number % CHUNK, length = #value })
  hash.set(name, hash.get(name) .. before .. value)
end

-- Replaces what the decision has of this kind, if anything. A `value` of nil only removes it.
function attachments.put(letter, number, value)
  local name = field(letter, number)
  local text = hash.get(name)
  local at, _, past = find(text, number)
  if not at then return value and attachments.add(letter, number, value) end
  local before = value and LAYOUT.ATTACHMENT.pack({ slot = number % CHUNK, length = #value })
  hash.set(name, sub(text, 1, at - 1) .. (before or "") .. (value or "") .. sub(text, past))
end

function attachments.remove(letter, number) attachments.put(letter, number, nil) end

function attachments.refer(letter, number, to)
  attachments.add(letter, number, LAYOUT.REFERENCE.pack({ to = to }))
end

function attachments.referred(letter, number)
  local value = used[letter] ~= false and attachments.get(letter, number)
  return value and LAYOUT.REFERENCE.get.to(value, 1) or nil
end

return attachments
