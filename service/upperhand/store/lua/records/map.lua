-- A map from 12-character digests to a time and a value, for sticky users and request ids.
-- Entries share hash fields, about 16 to a bucket, which costs a third of a field each. The map
-- grows a bucket at a time (linear hashing, Litwin 1980), so no call moves more than a few.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local pack, unpack, sub, find = struct.pack, struct.unpack, string.sub, string.find

local DIGEST, STAMP, HEADER, LOAD = 12, "<I6H", 20, 16 -- an entry: digest, time, length, value
local STATE = "<dddddd"
local DAY = 86400000

local function spread(text, at) return unpack("<I6", text, at) % 1000000007 end

-- The entries of a bucket that `keep(text, at, time)` accepts, the others, and how many those are.
local function divide(text, keep)
  local kept, others, at = {}, {}, 1
  while at <= #text do
    local time, length = unpack(STAMP, text, at + DIGEST)
    local side = keep(text, at, time) and kept or others
    side[#side + 1], at = sub(text, at, at + HEADER + length - 1), at + HEADER + length
  end
  return table.concat(kept), table.concat(others), #others
end

return function(letter)
  -- No entry is older than `oldest`. A sweep that began at `swept` has reached bucket `cursor`.
  local map, buckets, size, oldest, swept, cursor, oldest_seen, span, changed = {}
  local asked, name, text, at -- a put follows a get of the same digest, so remember the place
  hash.on_open(function() span, changed, asked = nil, false, nil end)

  local function load()
    buckets, size, oldest, swept, cursor, oldest_seen = 1, 0, head.now, 0, 0, 0
    if hash.get(letter) ~= "" then
      buckets, size, oldest, swept, cursor, oldest_seen = unpack(STATE, hash.get(letter))
    end
    span = 2 ^ (select(2, math.frexp(buckets)) - 1)
  end

  local function field(bucket) return letter .. pack("<I4", bucket) end

  local function split()
    local bucket = buckets - span
    local stay, move = divide(hash.get(field(bucket)), function(text, at)
      return spread(text, at) % (2 * span) == bucket
    end)
    hash.set(field(bucket), stay)
    hash.set(field(buckets), move)
    buckets = buckets + 1
    if buckets == 2 * span then span = buckets end
  end

  local function locate(digest)
    if not span then load() end
    local bucket = spread(digest, 1) % (2 * span)
    asked, name = digest, field(bucket < buckets and bucket or bucket - span)
    text = hash.get(name)
    at = find(text, digest, 1, true)
  end

  function map.get(digest)
    locate(digest)
    if not at then return end
    local time, length = unpack(STAMP, text, at + DIGEST)
    return time, sub(text, at + HEADER, at + HEADER + length - 1)
  end

  function map.put(digest, time, value)
    if asked ~= digest then locate(digest) end
    local entry = digest .. pack(STAMP, time, #value) .. value
    if at then
      local _, length = unpack(STAMP, text, at + DIGEST)
      hash.set(name, sub(text, 1, at - 1) .. entry .. sub(text, at + HEADER + length))
    else
      hash.set(name, text .. entry)
      size, changed = size + 1, true
      if size > LOAD * buckets then split() end
    end
    asked = nil
  end

  -- Drops entries older than `life`, unless `needed(text, value_at)`, from `limit` buckets.
  -- True if the sweep is unfinished. Sweeps are spaced out, since each reads the whole map.
  function map.sweep(life, limit, needed)
    load()
    if cursor == 0 then
      if size == 0 or head.now < math.max(oldest + life, swept + math.min(life / 8, DAY)) then
        return false
      end
      swept, oldest_seen = head.now, head.now
    end
    local function keep(entries, from, time)
      local alive = time + life > head.now or (needed and needed(entries, from + HEADER))
      if alive and time < oldest_seen then oldest_seen = time end
      return alive
    end
    for bucket = cursor, math.min(cursor + limit, buckets) - 1 do
      local kept, _, dropped = divide(hash.get(field(bucket)), keep)
      if dropped > 0 then hash.set(field(bucket), kept) end
      size = size - dropped
    end
    cursor, changed = cursor + limit, true
    if cursor >= buckets or size == 0 then cursor, oldest = 0, oldest_seen end
    return cursor > 0
  end

  function map.flush()
    if not changed then return end
    local state = pack(STATE, buckets, size, oldest, swept, cursor, oldest_seen)
    hash.set(letter, size > 0 and state or "")
  end

  return map
end
