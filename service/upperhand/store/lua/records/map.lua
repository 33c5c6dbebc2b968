-- Makes a map from digests to a time and a value, whose old entries can be swept away.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local buckets = require("store.lua.records.buckets")
local unpack, length_of = LAYOUT.MAP_ENTRY.unpack, LAYOUT.MAP_ENTRY.get.length
local sub, find = string.sub, string.find

local DIGEST = LAYOUT.DIGEST_SIZE
local HEADER = DIGEST + LAYOUT.MAP_ENTRY.size
local PRIME, DAY = 1000000007, 86400000
local entry = {}

local KIND = {
  spread = function(text, at) return struct.unpack("<I6", text, at) % PRIME end,
  length = function(text, at) return HEADER + length_of(text, at + DIGEST) end,
}

return function(letter)
  -- No entry is older than `state.oldest`. A sweep that began at `state.swept` has reached bucket
  -- `state.cursor`.
  local map, state, changed = {}, nil, false
  local asked, name, text, at -- a put follows a get of the same digest, so remember the place
  hash.on_open(function() state, changed, asked = nil, false, nil end)

  local function load()
    local stored = hash.get(letter)
    state = stored ~= "" and LAYOUT.MAP.unpack(stored, 1)
      or { buckets = 1, size = 0, oldest = head.now, swept = 0, cursor = 0, oldest_seen = 0 }
  end

  local function locate(digest)
    if not state then load() end
    asked, name = digest, buckets.locate(letter, state, KIND, digest)
    text = hash.get(name)
    at = find(text, digest, 1, true)
  end

  local function replace(with)
    hash.set(name, sub(text, 1, at - 1) .. with .. sub(text, at + KIND.length(text, at)))
  end

  function map.get(digest)
    locate(digest)
    if not at then return end
    unpack(text, at + DIGEST, entry)
    return entry.time, sub(text, at + HEADER, at + HEADER + entry.length - 1)
  end

  function map.put(digest, time, value)
    if asked ~= digest then locate(digest) end
    asked = nil
    local header = LAYOUT.MAP_ENTRY.pack({ time = time, length = #value })
    if at then return replace(digest .. header .. value) end
    hash.set(name, text .. digest .. header .. value)
    buckets.added(letter, state, KIND)
    changed = true
  end

  function map.remove(digest)
    locate(digest)
    asked = nil
    if not at then return end
    replace("")
    state.size, changed = state.size - 1, true
  end

  -- Sweeps are spaced out, since each reads the whole map.
  local function is_due(life)
    local spacing = state.swept <= head.now and state.swept + math.min(life / 8, DAY) or 0
    return state.size > 0 and head.now >= math.max(state.oldest + life, spacing)
  end

  -- Drops entries older than `life`, unless `needed(value)`, from `limit` buckets.
  -- True if the sweep is unfinished.
  function map.sweep(life, limit, needed)
    load()
    if state.cursor == 0 then
      if not is_due(life) then return false end
      state.swept, state.oldest_seen = head.now, head.now
    end
    local function keep(entries, from)
      local time = unpack(entries, from + DIGEST, entry).time
      local alive = time + life > head.now
        or (needed and needed(sub(entries, from + HEADER, from + HEADER + entry.length - 1)))
      if alive and time < state.oldest_seen then state.oldest_seen = time end
      return alive
    end
    for bucket = state.cursor, math.min(state.cursor + limit, state.buckets) - 1 do
      local field = buckets.field(letter, bucket)
      local kept, _, dropped = buckets.divide(hash.get(field), KIND, keep)
      if dropped > 0 then hash.set(field, kept) end
      state.size = state.size - dropped
    end
    state.cursor, changed = state.cursor + limit, true
    if state.cursor >= state.buckets or state.size == 0 then
      state.cursor, state.oldest = 0, state.oldest_seen
    end
    return state.cursor > 0
  end

  hash.on_commit(function()
    if changed then hash.set(letter, state.size > 0 and LAYOUT.MAP.pack(state) or "") end
  end)

  return map
end
