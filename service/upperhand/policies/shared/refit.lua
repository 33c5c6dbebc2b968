-- Fits the levels to the blocks, and works out from them each arm's exposure.
local S = require("policies.shared.statistics")
local blocks, fit_levels = require("policies.shared.blocks"), require("policies.shared.levels")
local MOST = blocks.MOST
local abs, max, min = math.abs, math.max, math.min

-- The gain that is one event's worth of evidence: the variance of a pull's gain over its mean.
local function event_size(statistics, exposure)
  local size = statistics[S.TOTAL_SIZE]
  local largest = statistics[S.TOTAL_SQUARES] / size
  return max(largest - size / exposure, largest / 1000)
end

local function exposure_of(list, arms)
  local exposure = 0
  for at = 0, (arms - 1) * MOST, MOST do
    for b = 1, #list.levels do exposure = exposure + list.pulls[at + b] * list.levels[b] end
  end
  return exposure
end

-- Fits with the priors as one more block, before the first. Returns that block's level.
local function fit_with_priors(list, arms, priors, event)
  local pulls, arm_sizes, count = {}, {}, #list.levels
  local levels, sizes = { 1, unpack(list.levels) }, { 0, unpack(list.sizes) }
  for arm = 1, arms do
    local at, prior_pulls, gain = (arm - 1) * MOST, priors(arm)
    pulls[at + 1], sizes[1] = prior_pulls, sizes[1] + abs(gain)
    arm_sizes[arm] = list.arm_sizes[arm] + abs(gain)
    for b = 1, count do pulls[at + b + 1] = list.pulls[at + b] end
  end
  fit_levels(levels, pulls, MOST, arm_sizes, sizes, event)
  for b = 1, count do list.levels[b] = levels[b + 1] end
  return levels[1]
end

-- How far the levels have gone both up and down, in all. A trend or a delay goes only one way.
local function swing_of(levels)
  local up, down = 0, 0
  for b = 2, #levels do
    up, down = up + max(0, levels[b] - levels[b - 1]), down + max(0, levels[b - 1] - levels[b])
  end
  return min(up, down)
end

-- Returns `pulls` and `exposure` by arm, the open block's `level`, `prior_level`, `swing`, and
-- `span`: the pulls that hold one event, which is nil before any.
return function(statistics, rules, memory, priors, now, closing)
  local arms = rules.listed or rules.arms
  local stored, decayed = blocks.open(memory, statistics, rules.arms), 1
  if S.has_decayed(statistics) then
    decayed = require("policies.shared.decay").weight(statistics, stored[blocks.UPDATED_AT])
  end
  local list = blocks.update(stored, blocks.pulls(memory, statistics, rules), statistics, arms, decayed)
  local pulls, levels, exposure = list.pulls, list.levels, exposure_of(list, arms)
  local event, prior_level, span = rules.max - rules.min, 1, nil
  if S.has_gains(statistics) and exposure > 0 then
    event = event_size(statistics, exposure)
    span = event * exposure / statistics[S.TOTAL_SIZE]
  end
  if priors then
    prior_level = fit_with_priors(list, arms, priors, event)
  else
    fit_levels(levels, pulls, MOST, list.arm_sizes, list.sizes, event)
  end
  local fit = { pulls = {}, exposure = {}, span = span, swing = swing_of(levels) }
  fit.level, fit.prior_level = levels[#levels], prior_level
  for arm = 1, arms do
    local at, sum, exposed = (arm - 1) * MOST, 0, 0
    for b = 1, #levels do sum, exposed = sum + pulls[at + b], exposed + pulls[at + b] * levels[b] end
    fit.pulls[arm], fit.exposure[arm] = sum, exposed
  end
  blocks.save(stored, list, arms, now, closing)
  return fit
end
