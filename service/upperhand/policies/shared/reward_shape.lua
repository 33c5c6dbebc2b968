-- The shape of the rewards, pooled over arms and seen as a coin that lands on `low` or the maximum.
--
-- Returns, for statistics that have gains:
--   low, range   the coin's lower side and its height, as gains
--   p            the pooled mean, from 0 at `low` to 1
--   dispersion   the rewards' variance as a share of that coin's: 1 for 0/1 rewards
--   span         the pulls that hold one event's worth of evidence, 1 / p where p is small
local S = require("policies.shared.statistics")
local TOTAL_PULLS, TOTAL_GAIN = S.TOTAL_PULLS, S.TOTAL_GAIN
local TOTAL_SIZE, TOTAL_SQUARES = S.TOTAL_SIZE, S.TOTAL_SQUARES
local max, min = math.max, math.min

-- A few rewards understate their variance. It is tripled after one, and 4% more after a hundred.
local UNDERSTATED = 4
local TINY = 1e-30 -- keeps rewards that never vary from dividing 0 by 0

local function shape(statistics, rules)
  local t, size = statistics[TOTAL_PULLS], statistics[TOTAL_SIZE]
  local mean, squares = statistics[TOTAL_GAIN] / t, statistics[TOTAL_SQUARES]
  -- A loose minimum must not hide that rewards are rare and skewed.
  local low = min(max(rules.min - rules.default, mean - size / t), 0)
  local range = rules.max - rules.default - low
  local p = min(max((mean - low) / range, 0), 1)
  local variance = max(squares / t - mean * mean, 0) / (range * range)
  local dispersion = (variance + TINY) / (p * (1 - p) + TINY)
  local events = size * size / squares
  dispersion = min(max(dispersion * (1 + UNDERSTATED / (1 + events)), 1e-18), 1)
  p = min((p * t + dispersion / 2) / (t + dispersion), 1 - 1e-12) -- Jeffreys' prior
  return low, range, p, dispersion, dispersion / (p * (1 - p))
end

local PATIENCE = 200 -- events' worth of pending pulls that give half the discount

-- What an arm is believed to pay before its own rewards come: the pooled mean, and up to one
-- standard deviation less as its pending pulls pile up. Without that, a new arm would get a large
-- share of traffic for as long as rewards take, on no evidence.
local function prior_mean(p, span, pending)
  return p - p * (1 - p) * pending / (pending + PATIENCE * span)
end

return { shape = shape, prior_mean = prior_mean }
