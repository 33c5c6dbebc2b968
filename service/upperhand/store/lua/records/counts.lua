-- Counts by period and cell, stored sparsely. store/layout.py gives a cell's key and counts.
-- A call's changes are added up by cell, and each cell is then read and written once.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local buckets, periods = require("store.lua.records.buckets"), require("store.lua.records.periods")
local sub, find, unpack = string.sub, string.find, struct.unpack

local KEY_SIZE, SIZE = LAYOUT.CELL_KEY.size, LAYOUT.CELL.size
local PRIME, MIX = 1000000007, 48271 -- their product is exact in a double
local counts, found, changes, run, run_cells = table.new(0, 8), nil, nil, nil, nil
hash.on_open(function() found, changes, run = table.new(0, 2), table.new(4, 0), nil end)

local KIND = {
  length = function() return SIZE end,
  spread = function(text, at)
    local a, b, c = unpack("<I6I6I6", text, at) -- the key, in thirds
    return ((a % PRIME * MIX % PRIME + b % PRIME) * MIX % PRIME + c % PRIME) * MIX % PRIME
  end,
}

local function prefix_of(period) return "c" .. struct.pack("<I4", period) end

-- The fields that hold a period's cells, in order.
function counts.field(period, bucket) return buckets.field(prefix_of(period), bucket) end

-- What this call adds to a cell. A period's cell also adds to its arm's total, but for the weights.
local function change(period, arm, segment, position, pool, metric, slice, eligible)
  local key = LAYOUT.CELL_KEY.pack({
    arm = arm, segment = segment, position = position, pool = pool, metric = metric, slice = slice,
    eligible = eligible,
  })
  local cells = found[period] or {}
  local cell = cells[key]
  if cell then return cell end
  cell = { period = period, key = key, pulls = 0, rewards = 0, gain = 0, squares = 0, total = nil }
  found[period], cells[key], changes[#changes + 1] = cells, cell, cell
  if period > 0 and pool < LAYOUT.WEIGHTS then
    cell.total = change(0, arm, 0, 0, pool, metric, 0, 0)
  end
  return cell
end
counts.change = change

-- The same, quicker for a run of plain decisions in one slice.
local function change_in_run(period, arm, segment, position, pool, metric, slice, eligible)
  if segment + position + pool + metric + eligible > 0 then
    return change(period, arm, segment, position, pool, metric, slice, eligible)
  end
  if run ~= period * 256 + slice then run, run_cells = period * 256 + slice, {} end
  local cell = run_cells[arm]
  if cell then return cell end
  run_cells[arm] = change(period, arm, 0, 0, 0, 0, slice, 0)
  return run_cells[arm]
end

local function restate(cell, old, new)
  cell.rewards = cell.rewards + (new and 1 or 0) - (old and 1 or 0)
  old, new = old or 0, new or 0
  cell.gain, cell.squares = cell.gain + (new - old), cell.squares + (new * new - old * old)
end
counts.restate = restate

-- 1 / its probability, if its period is weighted. A lower slot's probability is conditional on
-- the slots above, so it cannot stand for all visitors.
local function weight_of(period, pool, position, probability)
  return period.slice_size == 0 and pool == LAYOUT.POLICY and position <= 1 and probability > 0
    and 1 / probability
end

function counts.pull(period, slice, arm, segment, position, pool, eligible, probability)
  local cell = change_in_run(period, arm, segment, position, pool, 0, slice, eligible)
  cell.pulls = cell.pulls + 1
  local weight = slice == 0 and weight_of(periods.get(period), pool, position, probability)
  if weight then
    restate(change(period, arm, segment, position, LAYOUT.WEIGHTS, 0, 0, eligible), nil, weight)
  end
end

-- A decision's gain on `metric` goes from `old`, which is nil if it had none, to `new`. The
-- decision is its record in the log, and `eligible` the id of its set.
function counts.credit(decision, metric, old, new, first_slot, eligible)
  local number, arm, segment = decision.period, decision.arm, decision.segment
  local position, pool, period = decision.position, decision.pool, periods.get(number)
  local slice = periods.slice_of(period, first_slot)
  restate(change_in_run(number, arm, segment, position, pool, metric, slice, eligible), old, new)
  local weight = slice == 0 and weight_of(period, pool, position, decision.probability)
  if not weight then return end
  local function weigh(kind, factor, was, is)
    local cell = change(number, arm, segment, position, kind, metric, 0, eligible)
    restate(cell, was and was * factor, is * factor)
  end
  weigh(LAYOUT.WEIGHTED_GAINS, weight, old, new)
  weigh(LAYOUT.TWICE_WEIGHTED_GAINS, weight * weight, old, new)
  if metric == 0 and not old then weigh(LAYOUT.REWARDED_WEIGHTS, weight, nil, 1) end
end

-- The same for a gain that was not counted. `cause` is one of the pools for lost rewards.
-- `new` is nil once nothing is lost any more.
function counts.lose(arm, cause, metric, old, new)
  restate(change(0, arm, 0, 0, cause, metric, 0, 0), old, new)
end

local function add(to, cell)
  to.pulls, to.rewards = to.pulls + cell.pulls, to.rewards + cell.rewards
  to.gain, to.squares = to.gain + cell.gain, to.squares + cell.squares
end

local function store(cell)
  local prefix, key = prefix_of(cell.period), cell.key
  local name = buckets.locate(prefix, periods.get(cell.period), KIND, key)
  local text = hash.get(name)
  local at = find(text, key, 1, true)
  while at and at % SIZE ~= 1 do at = find(text, key, at + 1, true) end
  local pulls, rewards, gain, squares = 0, 0, 0, 0
  if at then
    pulls, rewards, gain, squares = unpack(LAYOUT.CELL_COUNTS.format, text, at + KEY_SIZE)
  end
  local packed = LAYOUT.CELL_COUNTS.pack({
    pulls = cell.pulls + pulls, rewards = cell.rewards + rewards, gain = cell.gain + gain,
    squares = cell.squares + squares,
  })
  if at then
    return hash.set(name, sub(text, 1, at + KEY_SIZE - 1) .. packed .. sub(text, at + SIZE))
  end
  hash.set(name, text .. key .. packed)
  buckets.added(prefix, periods.edit(cell.period), KIND)
end

hash.on_commit(function()
  for i = 1, #changes do
    if changes[i].total then add(changes[i].total, changes[i]) end
  end
  for i = 1, #changes do store(changes[i]) end
  periods.flush()
end)

-- Frees up to `limit` fields of folded periods. True if there are more.
function counts.drop_folded(limit)
  for _ = 1, limit do
    if head.dropped == head.folded then return false end
    local period = periods.edit(head.dropped + 1)
    period.buckets = period.buckets - 1
    hash.set(counts.field(head.dropped + 1, period.buckets), "")
    if period.buckets == 0 then period.size, head.dropped = 0, head.dropped + 1 end
  end
  return true
end

return counts
