-- Plays one run of visitors against the service's decision step and its rule for periods.
--
-- winner_runs.py draws the visitors and reads the decisions, both as arrays of doubles.
local ffi = require("ffi")
local VISITOR, DECISION = 5, 6 -- numbers for each visitor, and for each decision

local function arms_in(mask, arms)
  local list = {}
  for arm = 1, arms do
    if bit.band(mask, bit.lshift(1, arm - 1)) ~= 0 then list[#list + 1] = arm end
  end
  return list
end

return function(rule, learner, neighbour, world, addresses)
  local visitors, luck = ffi.cast("double*", addresses[1]), ffi.cast("double*", addresses[2])
  local decisions = ffi.cast("double*", addresses[3])
  local arms, slots = #world.kinds[1].rates, world.slots
  local width, segments = math.max(#slots, 1), world.segmented and #world.kinds or 0
  local lists, due, both = {}, {}, { 1, 2 }
  local period, size, total, slice_size = -1, 0, 0, 1

  -- Returns the reward.
  local function serve(visitor, kind, segment, arm, chance, position, odds, held)
    local slot = math.max(position - 1, 0)
    local at = (visitor - 1) * width + slot
    local reward = 0
    if luck[2 * at] < kind.rates[arm] * odds then
      reward = math.min(kind.prices[arm] * luck[2 * at + 1], world.max)
    end
    at = at * DECISION
    decisions[at], decisions[at + 1], decisions[at + 2] = arm, reward, odds
    decisions[at + 3], decisions[at + 4] = period, rule.slice(size - slot, slice_size)
    decisions[at + 5] = chance or 0
    size, total = size + 1, total + 1
    if reward ~= 0 and not held then
      local arrives = visitor + (arm == arms and world.delay or 0)
      arrives = arrives + -arrives % world.batch
      due[arrives] = { arm, segment, position, visitor, reward, due[arrives] }
    end
    return reward
  end

  for visitor = 1, world.visitors do
    local at = (visitor - 1) * VISITOR
    local kind, odds, mask = visitors[at], visitors[at + 1], visitors[at + 2]
    local held, changed = visitors[at + 3] > 0, visitors[at + 4] > 0
    if changed or rule.is_full(size, 0, total, arms) then
      period, size, slice_size = period + 1, 0, rule.slice_size(total, arms, segments)
    end
    local segment, candidates = segments > 0 and kind or 0, lists[mask] or arms_in(mask, arms)
    kind, lists[mask] = world.kinds[kind], candidates

    local other = neighbour and neighbour:choose(both, 0, visitor)
    if other == 2 then odds = odds * world.neighbour end
    local earned = 0
    if held then
      if candidates[1] == 1 then earned = serve(visitor, kind, segment, 1, 1, 0, odds, true) end
    elseif #slots == 0 then
      local arm, chance = learner:choose(candidates, segment, visitor)
      earned = serve(visitor, kind, segment, arm, chance, 0, odds)
    else
      local ranking, chances = learner:rank(candidates, #slots, segment, visitor)
      for position, arm in ipairs(ranking) do
        earned = earned
          + serve(visitor, kind, segment, arm, chances[position], position, odds * slots[position])
      end
    end
    if other and earned > 0 then
      neighbour:learn(other, 0, 0, visitor, math.min(earned, world.max), visitor)
    end

    local news = due[visitor]
    due[visitor] = nil
    while news do
      learner:learn(news[1], news[2], news[3], news[4], news[5], visitor)
      news = news[6]
    end
  end
end
