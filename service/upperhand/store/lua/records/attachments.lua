-- What only some decisions have. `letter` is the kind, one of those in store/layout.py.
local hash, log = require("store.lua.records.hash"), require("store.lua.records.log")
local unpack, sub = struct.unpack, string.sub
local CHUNK, HEADER = LAYOUT.CHUNK, LAYOUT.ATTACHMENT.size
local field = log.field
local attachments, used = table.new(0, 8), nil
hash.on_open(function() used = {} end)

-- The field "attached" lists the kinds that have been used, so that the others cost no reads.
local function is_used(letter)
  if used[letter] == nil then used[letter] = string.find(hash.get("attached"), letter) ~= nil end
  return used[letter]
end

local searched, sought, found_at, found_past -- a put follows a get, so remember the place

-- Where a decision's entry starts in `text`, and where the next one does.
local function find(text, number)
  local wanted = number % CHUNK
  if text ~= searched or wanted ~= sought then
    searched, sought, found_at = text, wanted, nil
    local at, size = 1, #text
    while at <= size do
      local slot, length = unpack(LAYOUT.ATTACHMENT.format, text, at)
      local past = at + HEADER + length
      if slot == wanted then
        found_at, found_past = at, past
        break
      end
      at = past
    end
  end
  return found_at, found_past
end

function attachments.get(letter, number)
  if used[letter] == false or not is_used(letter) then return end
  local text = hash.get(field(letter, number))
  local at, past = find(text, number)
  return at and sub(text, at + HEADER, past - 1)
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
  local at, past = find(text, number)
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
