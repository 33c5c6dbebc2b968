-- The split of traffic that proves a winner soonest: the leader, and the arms least proven worse.
--
-- A challenger's weight falls steeply with its z-score against the leader, which keeps all the
-- z-scores about level. The leader's weight is the root of the sum of their squared weights, as
-- in optimal computing budget allocation (Chen, Lin, Yücesan and Chick, 2000).
local S = require("policies.shared.statistics")
local rewards = require("policies.shared.reward_shape")
local WIDTH, PULLS, PENDING, GAIN = S.WIDTH, S.PULLS, S.PENDING, S.GAIN
local max, min, sqrt = math.max, math.min, math.sqrt

-- weight = (SOFTNESS + z^2) ^ -STEEPNESS. Unlike a normal tail, it leaves every arm a chance that
-- is large enough to weight its rewards by.
local SOFTNESS = 4
local STEEPNESS = 3

-- Fills `chances`, by place. Returns the square of the closest challenger's z-score.
return function(evidence, candidates, rules, chances)
  local size = #candidates
  if not S.has_gains(evidence) then
    for i = 1, size do chances[i] = 1 / size end
    return 0
  end
  local low, range, p, dispersion, span = rewards.shape(evidence, rules)
  local leader = 1
  for i = 1, size do -- the means, for now
    local at = candidates[i] * WIDTH
    local exposure, prior = evidence[at + PULLS], rewards.prior_mean(p, span, evidence[at + PENDING])
    local mean = ((evidence[at + GAIN] - low * exposure) / range + span * prior) / (exposure + span)
    chances[i] = min(max(mean, 1e-12), 1 - 1e-12)
    if chances[i] > chances[leader] then leader = i end
  end

  local function error_squared(place, mean)
    local at = candidates[place] * WIDTH
    return dispersion * mean * (1 - mean) / (evidence[at + PULLS] + evidence[at + PENDING] + span)
  end

  local best, total, squares, closest = chances[leader], 0, 0, math.huge
  for i = 1, size do
    if i ~= leader then
      local between = (best + chances[i]) / 2
      local z2 = (best - chances[i]) ^ 2 / (error_squared(i, between) + error_squared(leader, between))
      chances[i], closest = (SOFTNESS + z2) ^ -STEEPNESS, min(closest, z2)
      total, squares = total + chances[i], squares + chances[i] ^ 2
    end
  end
  chances[leader] = sqrt(squares)
  total = total + chances[leader]
  for i = 1, size do chances[i] = chances[i] / total end
  return closest
end
