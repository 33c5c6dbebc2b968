-- Keeps small entries in shared hash fields, which costs a third of a field for each. A table
-- grows a bucket at a time (linear hashing, Litwin 1980), so no call moves more than a few.
--
-- `state` holds the table's `buckets` and `size`. `kind` has two functions of (text, at), for the
-- entry that starts there: `spread`, a whole number that its key decides, and `length`.
local hash = require("store.lua.records.hash")
local pack, sub, frexp, ldexp = struct.pack, string.sub, math.frexp, math.ldexp

local LOAD = 16 -- entries in a bucket, on average: few enough to search and rewrite quickly
local buckets = table.new(0, 4)

local function field(prefix, bucket) return prefix .. pack("<I4", bucket) end
buckets.field = field

-- The greatest power of two that is not above `count`.
local function span_of(count)
  local _, exponent = frexp(count)
  return ldexp(0.5, exponent)
end

-- The field that holds the entry with this key, if there is one.
function buckets.locate(prefix, state, kind, key)
  local count = state.buckets
  if count == 1 then return field(prefix, 0) end
  local span = span_of(count)
  local bucket = kind.spread(key, 1) % (2 * span)
  return prefix .. pack("<I4", bucket < count and bucket or bucket - span)
end

-- The entries that `keep(text, at)` accepts, the others, and how many those are.
function buckets.divide(text, kind, keep)
  local kept, others, at = {}, {}, 1
  while at <= #text do
    local side, past = keep(text, at) and kept or others, at + kind.length(text, at)
    side[#side + 1], at = sub(text, at, past - 1), past
  end
  return table.concat(kept), table.concat(others), #others
end

-- Call after adding an entry. Entries only ever move to a later bucket.
function buckets.added(prefix, state, kind)
  state.size = state.size + 1
  if state.size <= LOAD * state.buckets then return end
  local span = span_of(state.buckets)
  local bucket = state.buckets - span
  local stay, move = buckets.divide(hash.get(field(prefix, bucket)), kind, function(text, at)
    return kind.spread(text, at) % (2 * span) == bucket
  end)
  hash.set(field(prefix, bucket), stay)
  hash.set(field(prefix, state.buckets), move)
  state.buckets = state.buckets + 1
end

return buckets
