-- Numbered entries of one size, a few to a field. In a ring, the newest overwrite the oldest.
local hash = require("store.lua.records.hash")
local floor, min, sub = math.floor, math.min, string.sub

-- `fields` is the length of the ring; without it, entries stay until they are dropped.
return function(prefix, size, per_field, fields)
  local feed = {}

  local function field(number)
    return prefix .. struct.pack("<I4", floor(number / per_field) % (fields or 2 ^ 32))
  end

  -- Adds a list of entries, from number `first`. Returns the next number.
  function feed.append(first, entries)
    local number, past = first, first + #entries
    while number < past do
      local slot, name = number % per_field, field(number)
      local ends = min(number - slot + per_field, past)
      local added = table.concat(entries, "", number - first + 1, ends - first)
      hash.set(name, slot > 0 and hash.get(name) .. added or added)
      number = ends
    end
    return past
  end

  -- Up to `limit` entries from number `from`, where `past` is the next to be written.
  -- Nothing if the ring no longer holds them.
  function feed.read(from, past, limit)
    if from > past or fields and past - from > (fields - 1) * per_field then return end
    local parts, number, last = {}, from, min(past, from + limit)
    while number < last do
      local slot = number % per_field
      local count = min(per_field - slot, last - number)
      parts[#parts + 1] = sub(hash.get(field(number)), slot * size + 1, (slot + count) * size)
      number = number + count
    end
    return table.concat(parts)
  end

  -- Call for each entry in turn, once it is no longer needed.
  function feed.drop(number)
    if (number + 1) % per_field == 0 then hash.set(field(number), "") end
  end

  return feed
end
