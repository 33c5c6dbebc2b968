-- Notices when all arms' rates rise together, and restates old pulls at the new level.
-- Otherwise the arm being served takes the credit for the rise, and keeps the traffic for good.
--
-- Traffic is cut into blocks, each an eighth of all before it. A Mantel-Haenszel ratio compares
-- every arm's block with its own past. Falls need no help, since they send traffic to the other
-- arms, and rewards still on their way look like a fall.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, GAIN, SHIFT = S.WIDTH, S.PULLS, S.GAIN, S.SHIFT
local CLOCK, RISEN = S.CLOCK, S.HAS_LATE_ARMS
local OPENED_CLOCK, OPENED_AT, SURPLUS, VARIANCE = 1, 2, 3, 4 -- the block's header
local BEFORE, GAINED = 3, 4 -- at 2 * arm: its pulls before the block, and its gain within it
local GROWTH, MEMORY = 1.125, 0.85
local FIRST_ALARM, LATER_ALARM, LARGEST_RISE = 2.6, 1, 10 -- alarms are in standard deviations

local function rise(evidence, block, rules)
  local seen, expected, information = 0, 0, 0
  for arm = 1, rules.arms do
    local at = arm * WIDTH
    local fresh = evidence[at + PULLS] - block[2 * arm + BEFORE]
    local exposure = evidence[at + PULLS] + evidence[at + SHIFT]
    if fresh > 0 and exposure > fresh then
      local share, gained = fresh / exposure, block[2 * arm + GAINED]
      seen = seen + gained * (1 - share)
      local earlier = evidence[at + GAIN] - gained
      expected = expected + earlier * share
      information = information + fresh * (1 - share)
    end
  end
  local t, event = evidence[S.TOTAL_PULLS], evidence[S.TOTAL_SQUARES] / evidence[S.TOTAL_SIZE]
  local variance = information * math.max(0, evidence[S.TOTAL_SQUARES] / t - (evidence[S.TOTAL_GAIN] / t) ^ 2)
  local surplus = MEMORY * block[SURPLUS] + seen - expected
  variance = MEMORY * MEMORY * block[VARIANCE] + variance
  local alarm = evidence[RISEN] > 0 and LATER_ALARM or FIRST_ALARM
  if expected > 0 and surplus > alarm * math.sqrt(variance + event * event) then
    block[SURPLUS], block[VARIANCE] = 0, 0
    return math.min(LARGEST_RISE, 1 + surplus / (expected + event))
  end
  block[SURPLUS], block[VARIANCE] = surplus, variance
end

local function restate(evidence, block, arms, factor)
  for arm = 1, arms do
    local at = arm * WIDTH
    local old = math.min(block[2 * arm + BEFORE], evidence[at + PULLS]) + evidence[at + SHIFT]
    if old > 0 then evidence[at + SHIFT] = evidence[at + SHIFT] - old * (1 - 1 / factor) end
    evidence.dirty[arm + S.HEADER_ROWS] = true
  end
  evidence[RISEN], evidence.dirty[1] = 1, true
end

-- Call with each gain that `evidence` has counted.
return function(evidence, block, rules, arm, gain, decided_at, now)
  if decided_at >= block[OPENED_AT] then
    block[2 * arm + GAINED], block.dirty[arm + 2] = block[2 * arm + GAINED] + gain, true
  end
  if evidence[CLOCK] < GROWTH * block[OPENED_CLOCK] + 10 or evidence[S.TOTAL_PULLS] <= 0 then return end
  -- A block that began before a half-life was switched off no longer lines up with the evidence.
  local lined_up = block[OPENED_AT] >= evidence[S.DECAY + 1]
  local factor = lined_up and evidence[S.TOTAL_SIZE] > 0 and rise(evidence, block, rules)
  if factor then restate(evidence, block, rules.arms, factor) end
  for each = 1, rules.arms do
    block[2 * each + BEFORE], block[2 * each + GAINED] = evidence[each * WIDTH + PULLS], 0
  end
  block[OPENED_CLOCK], block[OPENED_AT] = evidence[CLOCK], now
  for row = 1, rules.arms + 2 do block.dirty[row] = true end
end
