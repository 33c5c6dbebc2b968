-- Upperhand's own policy: the highest Wilson upper bound, on means shrunk towards the pooled mean.
--
--   m   = (wins + span * p) / (n + span)
--   z^2 = boldness * ln(OFFSET + (t + HEAD_START * span) / (THRIFT * arms * n))
--
-- As in MOSS, an arm that has had its fair share gets no bonus, so little is spent on near ties.
-- Unpulled arms go first. Arms within one reward's effect of the top are served at random.
-- reward_shape.lua supplies p and span; docs/policies.md explains the whole.
local S = require("policies.shared.statistics")
local shape = require("policies.shared.reward_shape")
local tie = require("policies.shared.choice").tie
local WIDTH, PULLS, GAIN, SHIFT = S.WIDTH, S.PULLS, S.GAIN, S.SHIFT
local SQUARES, TOTAL = S.SQUARES, S.TOTAL_PULLS
local huge, log, sqrt = math.huge, math.log, math.sqrt

local BOLDNESS, OFFSET, HEAD_START, THRIFT = 1.25, 0.55, 100, 2.2
local SEASONED, LATE_BOLDNESS = 3000, 0.5 -- past that many events, an unlucky arm is retried sooner
local JACKPOT, UNTESTED = 0.02, 0.5

-- Where amounts vary, an arm may vary more than the pool, or have a rare, large reward to come.
-- Returns its own dispersion, and how much to allow for such a jackpot.
local function risks(dispersion, m, mean, square, events)
  local own = (square - mean * mean) / (m - m * m + 1e-30)
  own = own < dispersion and dispersion or own > 1 and 1 or own
  return own, (1 - own) * (1 - m) * (JACKPOT + UNTESTED / (1 + events) ^ 2)
end

return function(rules)
  local function score(evidence, candidates, scores)
    local size = #candidates
    if not S.has_gains(evidence) then -- nothing to go on: take turns
      for i = 1, size do scores[i] = -evidence[candidates[i] * WIDTH + PULLS] end
      return
    end
    local low, range, p, dispersion, span = shape(evidence, rules)
    local fair = (evidence[TOTAL] + HEAD_START * span) / (THRIFT * size)
    local prior, least = span * p, span / 10
    local boldness = BOLDNESS + LATE_BOLDNESS / (1 + (SEASONED * span / evidence[TOTAL]) ^ 2)
    for i = 1, size do
      local at = candidates[i] * WIDTH
      local n = evidence[at + PULLS]
      if n > 0 then
        local exposure = n + evidence[at + SHIFT]
        local gain = evidence[at + GAIN]
        local mean = ((gain - low * exposure) / range + prior) / (exposure + span)
        local behind = OFFSET + fair / (n + least)
        if behind > 1 then
          local m = mean < 0 and 0 or mean > 1 and 1 or mean
          local g = boldness * log(behind) / (exposure + span)
          if dispersion < 0.999 then
            local squares, unit = evidence[at + SQUARES], (exposure + span) * range
            local events = squares > 0 and gain * gain / squares or 0
            local own, jackpot = risks(dispersion, m, gain / unit, squares / unit / range, events)
            mean, g = mean + g * jackpot, g * own
          end
          mean = mean + (g * (0.5 - m) + sqrt(g * (m - m * m + g / 4))) / (1 + g)
        end
        scores[i] = mean
      else
        scores[i] = huge
      end
    end
  end

  local function weigh(evidence, candidates, scores, best, chances)
    local n = evidence[candidates[best] * WIDTH + PULLS]
    local margin = sqrt(n) -- in pulls, while arms take turns
    if S.has_gains(evidence) then
      local _, _, p, _, span = shape(evidence, rules)
      margin = span * p * (1 - p) / (n + span)
    end
    return tie(scores, #candidates, scores[best] - margin, chances)
  end

  return { score = score, weigh = weigh, follows_rises = true }
end
