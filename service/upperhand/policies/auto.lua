-- Upperhand's own policy: a Wilson upper bound on each arm's mean, and a draw among the highest.
--
--   m      = (wins + prior * p) / (exposure + prior)
--   z^2    = BOLDNESS * ln(OFFSET + (t + HEAD_START * span) / (THRIFT * arms * n))
--   chance = in proportion to a normal density of the distance to the highest bound
--
-- As in MOSS (Audibert and Bubeck, 2009), the bonus depends on how far an arm is behind its fair
-- share, so little is spent on near ties. The mean rests on the pulls whose outcome is known,
-- while n counts the pending ones too: what they will teach has been paid for. Unpulled arms go
-- first. The constants were fitted together by simulation; docs/regret.md says on what.
local S = require("policies.shared.statistics")
local rewards = require("policies.shared.reward_shape")
local tie = require("policies.shared.choice").tie
local WIDTH, PULLS, PENDING, GAIN, SQUARES = S.WIDTH, S.PULLS, S.PENDING, S.GAIN, S.SQUARES
local shape, prior_mean = rewards.shape, rewards.prior_mean
local exp, huge, log, max, min, sqrt = math.exp, math.huge, math.log, math.max, math.min, math.sqrt

local PRIOR_EVENTS = 0.5 -- at the pooled mean, so that one lucky start decides little
local BOLDNESS = 1.15
local THRIFT = 2.6 -- with OFFSET, the bonus ends at 0.6 of an even share
local OFFSET = 0.35
local HEAD_START = 100 -- events; in the first hundred, every arm is behind

-- A run that has lasted will likely last as long again, so a wrong leader costs more than a check.
local CHECK = 0.74 -- standard errors added to each bound in a long run
local LONG_RUN = 12 -- events, times the square of the number of arms
local MANY_ARMS = 5 -- more do not put it off further

-- The draw interleaves close arms, so that they meet the same visitors. It is wider where the
-- levels swing, since an arm that is tried in bursts could then meet only the bad hours.
local DRAW_WIDTH = 0.26 -- standard errors
local SWING_WIDTH = 0.6 -- more at most
local LARGE_SWING = 0.5 -- gives half of that
local DRAW_REACH = 3.3 -- widths; the draw explores so far by itself, so the bounds are that lower
local STALE = 0.05 -- standard errors that a bound may move before the chances are worked out anew
local NO_CHANCE = 12 -- the exponent past which a chance is too small to weight a reward by

-- Where amounts vary, an arm may vary more than the pool, or have a rare, large reward to come.
local JACKPOT = 0.02 -- the allowance for that, as a share of a coin's bonus
local UNTESTED = 0.5 -- and more until the arm has paid a few times

-- Returns the arm's own dispersion, and how much to allow for a jackpot.
local function risks(dispersion, m, mean, square, events)
  local own = (square - mean * mean) / (m - m * m + 1e-30)
  own = own < dispersion and dispersion or own > 1 and 1 or own
  return own, (1 - own) * (1 - m) * (JACKPOT + UNTESTED / (1 + events) ^ 2)
end

local function always() return true end

local function pulls_of(evidence, arm)
  return evidence[arm * WIDTH + PULLS] + evidence[arm * WIDTH + PENDING]
end

return function(rules)
  local p, dispersion, span, width -- from the latest scores; `p` is nil before any gain

  local function score(evidence, candidates, scores)
    local size = #candidates
    if not S.has_gains(evidence) then -- nothing to go on: take turns
      p = nil
      for i = 1, size do scores[i] = -pulls_of(evidence, candidates[i]) end
      return
    end
    local low, range
    low, range, p, dispersion, span = shape(evidence, rules)
    local arms, swing = candidates.out_of or size, (evidence.swing or 0) / LARGE_SWING
    local t = evidence[S.TOTAL_PULLS] + evidence[S.TOTAL_PENDING]
    local fair, prior = (t + HEAD_START * span) / (THRIFT * arms), PRIOR_EVENTS * span
    local few = min(arms, MANY_ARMS)
    local youth = LONG_RUN * few * few * span / t
    local check = CHECK / (1 + youth * youth)
    width = DRAW_WIDTH + SWING_WIDTH * swing * swing / (swing * swing + 1)
    local lift = (check - DRAW_REACH * width) * sqrt(dispersion * p * (1 - p))
    local prior_wins, least_pulls, amounts_vary = prior * p, span / 10, dispersion < 0.999
    for i = 1, size do
      local at = candidates[i] * WIDTH
      local exposure, pending = evidence[at + PULLS], evidence[at + PENDING]
      local n = exposure + pending
      if n > 0 then
        local gain, believed, padded = evidence[at + GAIN], prior_wins, n + span
        if pending > 0 then believed = prior * prior_mean(p, span, pending) end
        local mean = ((gain - low * exposure) / range + believed) / (exposure + prior)
        local behind = OFFSET + fair / (n + least_pulls)
        if behind > 1 then
          local m = mean
          if m < 0 then m = 0 elseif m > 1 then m = 1 end
          local g = BOLDNESS * log(behind) / padded
          if amounts_vary then
            local squares, unit = evidence[at + SQUARES], (exposure + span) * range
            local events = squares > 0 and gain * gain / squares or 0
            local own, jackpot = risks(dispersion, m, gain / unit, squares / unit / range, events)
            mean, g = mean + g * jackpot, g * own
          end
          mean = mean + (g * (0.5 - m) + sqrt(g * (m - m * m + g / 4))) / (1 + g)
        end
        scores[i] = mean + lift / sqrt(padded)
      else
        scores[i] = huge
      end
    end
  end

  local function weigh(evidence, candidates, scores, best, chances)
    local size, top, top_pulls = #candidates, scores[best], pulls_of(evidence, candidates[best])
    if not p or top == huge then return tie(scores, size, top - sqrt(top_pulls), chances) end
    local variance, total = dispersion * max(top * (1 - top), p * (1 - p) / 2), 0
    local steepness = 1 / (2 * width * width * variance)
    for i = 1, size do
      local gap, at = top - scores[i], candidates[i] * WIDTH
      local n = evidence[at + PULLS] + evidence[at + PENDING]
      local exponent = gap * gap * steepness * ((n < top_pulls and n or top_pulls) + span)
      local weight = exponent < NO_CHANCE and exp(-exponent) or 0
      chances[i], total = weight, total + weight
    end
    for i = 1, size do chances[i] = chances[i] / total end
    return true
  end

  -- A pull without a reward lowers the arm's mean, and its bonus by about 1 / n standard errors.
  local function wear(evidence, arm)
    local n = pulls_of(evidence, arm)
    if not p or n <= 0 then return 1 end
    return (sqrt(p / ((1 - p) * dispersion * n)) + 1 / n) / STALE
  end

  return { score = score, weigh = weigh, wear = wear, shortlists = always, sees_pending = true }
end
