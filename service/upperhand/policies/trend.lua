-- Notices when all arms' rates rise together, and restates old pulls at the new level.
-- Otherwise the arm being served takes the credit for the rise, and keeps the traffic for good.
--
-- Dispatcher is cut into blocks, each an eighth of all before it. A Mantel-Haenszel ratio compares
-- every arm's block with its own past. Falls need no help, since they send traffic to the other
-- arms, and rewards still on their way look like a fall.
local T = require("policies.tally")
local WIDTH, PULLS, REWARDS, SUM, SHIFT = T.WIDTH, T.PULLS, T.REWARDS, T.SUM, T.SHIFT
local CLOCK, RISEN = T.CLOCK, T.RISEN
local OPENED_CLOCK, OPENED_AT, SURPLUS, VARIANCE = 1, 2, 3, 4 -- the block's header
local BEFORE, GAINED = 3, 4 -- at 2 * arm: its pulls before the block, and its gain within it
local GROWTH, MEMORY = 1.125, 0.85
local FIRST_ALARM, LATER_ALARM, LARGEST_RISE = 2.6, 1, 10 -- alarms are in standard deviations

local function rise(tally, block, rules)
  local seen, expected, information = 0, 0, 0
  for arm = 1, rules.arms do
    local at = arm * WIDTH
    local fresh = tally[at + PULLS] - block[2 * arm + BEFORE]
    local exposure = tally[at + PULLS] + tally[at + SHIFT]
    if fresh > 0 and exposure > fresh then
      local share, gained = fresh / exposure, block[2 * arm + GAINED]
      seen = seen + gained * (1 - share)
      local earlier = tally[at + SUM] - rules.default * tally[at + REWARDS] - gained
      expected = expected + earlier * share
      information = information + fresh * (1 - share)
    end
  end
  local t, event = tally[T.TOTAL], tally[T.SQUARES] / tally[T.SIZE]
  local variance = information * math.max(0, tally[T.SQUARES] / t - (tally[T.GAIN] / t) ^ 2)
  local surplus = MEMORY * block[SURPLUS] + seen - expected
  variance = MEMORY * MEMORY * block[VARIANCE] + variance
  local alarm = tally[RISEN] > 0 and LATER_ALARM or FIRST_ALARM
  if expected > 0 and surplus > alarm * math.sqrt(variance + event * event) then
    block[SURPLUS], block[VARIANCE] = 0, 0
    return math.min(LARGEST_RISE, 1 + surplus / (expected + event))
  end
  block[SURPLUS], block[VARIANCE] = surplus, variance
end

local function restate(tally, block, arms, factor)
  for arm = 1, arms do
    local at = arm * WIDTH
    local old = math.min(block[2 * arm + BEFORE], tally[at + PULLS]) + tally[at + SHIFT]
    if old > 0 then tally[at + SHIFT] = tally[at + SHIFT] - old * (1 - 1 / factor) end
    tally.dirty[arm + T.HEADER] = true
  end
  tally[RISEN], tally.dirty[1] = 1, true
end

-- Call with each gain that `tally` has counted.
return function(tally, block, rules, arm, gain, decided_at, now)
  if decided_at >= block[OPENED_AT] then
    block[2 * arm + GAINED], block.dirty[arm + 2] = block[2 * arm + GAINED] + gain, true
  end
  if tally[CLOCK] < GROWTH * block[OPENED_CLOCK] + 10 or tally[T.TOTAL] <= 0 then return end
  -- A block that began before a half-life was switched off no longer lines up with the tally.
  local lined_up = block[OPENED_AT] >= tally[T.FADE + 1]
  local factor = lined_up and tally[T.SIZE] > 0 and rise(tally, block, rules)
  if factor then restate(tally, block, rules.arms, factor) end
  for each = 1, rules.arms do
    block[2 * each + BEFORE], block[2 * each + GAINED] = tally[each * WIDTH + PULLS], 0
  end
  block[OPENED_CLOCK], block[OPENED_AT] = tally[CLOCK], now
  for row = 1, rules.arms + 2 do block.dirty[row] = true end
end
