-- Counts by period and cell, stored sparsely. store/layout.py gives a cell's key and counts.
-- A call's changes are added up by cell, and each cell is then read and written once.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local buckets, periods = require("store.lua.records.buckets"), require("store.lua.records.periods")
local pack_key = LAYOUT.CELL_KEY.pack
local pack_counts, unpack_counts = LAYOUT.CELL_COUNTS.pack, LAYOUT.CELL_COUNTS.unpack
local sub, find = string.sub, string.find

local KEY_SIZE, SIZE = LAYOUT.CELL_KEY.size, LAYOUT.CELL.size
local PRIME, MIX = 1000000007, 48271 -- their product is exact in a double
local counts, found, changes = {}, nil, nil
hash.on_open(function() found, changes = {}, {} end)

local KIND = {
  length = function() return SIZE end,
  spread = function(text, at)
    local spread = 0
    for from = at, at + KEY_SIZE - 1, 6 do
      spread = (spread + struct.unpack("<I6", text, from) % PRIME) * MIX % PRIME
    end
    return spread
  end,
}

local function prefix_of(period) return "c" .. struct.pack("<I4", period) end

-- The fields that hold a period's cells, in order.
function counts.field(period, bucket) return buckets.field(prefix_of(period), bucket) end

local function branch(tree, key)
  tree[key] = {}
  return tree[key]
end

-- What this call adds to a cell. It is found through a tree, since no double holds a whole key.
local function change(period, arm, segment, position, pool, metric, slice, eligible)
  local stratum = ((period * 256 + metric) * 16 + pool) * 128 + position
  local part = segment * 256 + slice
  local level = found[stratum] or branch(found, stratum)
  level = level[eligible] or branch(level, eligible)
  level = level[part] or branch(level, part)
  local cell = level[arm]
  if not cell then
    cell = {
      period = period, arm = arm, segment = segment, position = position, pool = pool,
      metric = metric, slice = slice, eligible = eligible,
      pulls = 0, rewards = 0, gain = 0, squares = 0,
    }
    level[arm], changes[#changes + 1] = cell, cell
  end
  return cell
end
counts.change = change

-- A decision's own cell, and its arm's total. A decision is its record in the log, with its
-- `number` and the id of its `eligible` set.
local function cells_of(decision, metric)
  local arm, pool = decision.arm, decision.pool
  return change(decision.period, arm, decision.segment, decision.position, pool, metric,
    periods.slice_of(decision), decision.eligible), change(0, arm, 0, 0, pool, metric, 0, 0)
end

local function restate(cell, old, new)
  cell.rewards = cell.rewards + (new and 1 or 0) - (old and 1 or 0)
  old, new = old or 0, new or 0
  cell.gain, cell.squares = cell.gain + (new - old), cell.squares + (new * new - old * old)
end
counts.restate = restate

-- 1 / its probability, if its period is weighted. A lower slot's probability is conditional on
-- the slots above, so it cannot stand for all visitors.
local function weight_of(decision)
  return periods.get(decision.period).slice_size == 0 and decision.pool == LAYOUT.POLICY
    and decision.position <= 1 and decision.probability > 0 and 1 / decision.probability
end

local function weighted(decision, pool, metric)
  return change(decision.period, decision.arm, decision.segment, decision.position, pool, metric,
    0, decision.eligible)
end

function counts.pull(decision)
  local cell, total = cells_of(decision, 0)
  cell.pulls, total.pulls = cell.pulls + 1, total.pulls + 1
  local weight = weight_of(decision)
  if weight then restate(weighted(decision, LAYOUT.WEIGHTS, 0), nil, weight) end
end

-- A decision's gain on `metric` goes from `old`, which is nil if it had none, to `new`.
function counts.credit(decision, metric, old, new)
  local cell, total = cells_of(decision, metric)
  restate(cell, old, new)
  restate(total, old, new)
  local weight = weight_of(decision)
  if not weight then return end
  restate(weighted(decision, LAYOUT.WEIGHTED_GAINS, metric), old and old * weight, new * weight)
  local twice = weight * weight
  restate(weighted(decision, LAYOUT.TWICE_WEIGHTED_GAINS, metric), old and old * twice, new * twice)
  if metric == 0 and not old then
    restate(weighted(decision, LAYOUT.REWARDED_WEIGHTS, 0), nil, weight)
  end
end

-- The same for a gain that was not counted. `cause` is one of the pools for lost rewards.
-- `new` is nil once nothing is lost any more.
function counts.lose(arm, cause, metric, old, new)
  restate(change(0, arm, 0, 0, cause, metric, 0, 0), old, new)
end

local function store(cell, stored)
  local period, prefix, key = periods.get(cell.period), prefix_of(cell.period), pack_key(cell)
  local name = buckets.locate(prefix, period, KIND.spread(key, 1))
  local text = hash.get(name)
  local at = find(text, key, 1, true)
  while at and at % SIZE ~= 1 do at = find(text, key, at + 1, true) end
  if not at then
    hash.set(name, text .. key .. pack_counts(cell))
    return buckets.added(prefix, period, KIND)
  end
  unpack_counts(text, at + KEY_SIZE, stored)
  cell.pulls, cell.rewards = stored.pulls + cell.pulls, stored.rewards + cell.rewards
  cell.gain, cell.squares = stored.gain + cell.gain, stored.squares + cell.squares
  hash.set(name, sub(text, 1, at + KEY_SIZE - 1) .. pack_counts(cell) .. sub(text, at + SIZE))
end

hash.on_commit(function()
  local stored = LAYOUT.CELL_COUNTS.blank
  for i = 1, #changes do store(changes[i], stored) end
  periods.flush()
end)

-- Frees up to `limit` fields of folded periods. True if there are more.
function counts.drop_folded(limit)
  for _ = 1, limit do
    if head.dropped == head.folded then return false end
    local period = periods.get(head.dropped + 1)
    period.buckets = period.buckets - 1
    hash.set(counts.field(head.dropped + 1, period.buckets), "")
    if period.buckets == 0 then period.size, head.dropped = 0, head.dropped + 1 end
  end
  return true
end

return counts
