-- UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): mean + scale * sqrt(exploration * ln(t) / n).
-- Unpulled arms go first, in declared order. A tie goes to the arm whose last pull is oldest.
--
-- Unless it is `strict`, two things change in a long run. Arms within one pull's effect of the top
-- score are tied, and the tie goes at random: otherwise two experiments on the same visitors stay
-- in step, and each takes credit for the other's effect. And a late arm is held to an even share.
local S = require("policies.shared.statistics")
local tie = require("policies.shared.choice").tie
local WIDTH, PULLS, GAIN, LAST_PULL = S.WIDTH, S.PULLS, S.GAIN, S.LAST_PULL
local TOTAL_PULLS, CLOCK, HAS_LATE_ARMS = S.TOTAL_PULLS, S.CLOCK, S.HAS_LATE_ARMS
local huge, log, sqrt = math.huge, math.log, math.sqrt

-- Both leave alone any run that is short enough to check by hand.
local SMALL_EFFECT = 0.001 -- of `scale`
local SHORT_RUN = 100 -- decisions

local function shortlists(stored) return stored[HAS_LATE_ARMS] == 0 end

return function(rules, _, memory)
  local exploration, scale = rules.policy.exploration, rules.policy.scale or rules.max - rules.min
  local small = SMALL_EFFECT * scale
  local reach, reach_growth -- exploration * ln(t) at the latest scoring, and what a pull adds to it
  local hold_late_arms

  local function score(evidence, candidates, scores)
    local t = evidence[TOTAL_PULLS]
    if t < 1 then t = 1 end -- decay can take it there
    reach, reach_growth = exploration * log(t), exploration / (t + 0.5)
    for i = 1, #candidates do
      local at = candidates[i] * WIDTH
      local n = evidence[at + PULLS]
      scores[i] = n > 0 and evidence[at + GAIN] / n + scale * sqrt(reach / n) or huge
    end
  end

  -- How far one more pull would move the score of an arm that has just been scored.
  local function effect(evidence, arm)
    local n = evidence[arm * WIDTH + PULLS]
    if n <= 0 then return huge end
    local bonus = sqrt(reach / n) - sqrt((reach + reach_growth) / (n + 1))
    local moved = evidence[arm * WIDTH + GAIN] / (n * (n + 1)) + scale * bonus
    return moved < 0 and -moved or moved
  end

  -- UCB1 returns to every arm before the run has doubled, and its first round takes `arms` pulls.
  local function absent(stored, arm)
    local last = stored[arm * WIDTH + LAST_PULL]
    local idle = stored[CLOCK] - last
    return idle > last and idle >= SHORT_RUN and idle > 2 * rules.arms
  end

  local function weigh(evidence, candidates, scores, best, chances, stored, position)
    local clock, arm = stored[CLOCK], candidates[best]
    if clock < SHORT_RUN then return false end
    local may_be_late = stored[HAS_LATE_ARMS] > 0 or clock > 2 * stored[arm * WIDTH + LAST_PULL]
    if may_be_late and (stored[HAS_LATE_ARMS] > 0 or absent(stored, arm)) then
      hold_late_arms = hold_late_arms
        or require("policies.shared.late_arms")(rules, memory, absent, effect, small)
      if hold_late_arms(evidence, candidates, scores, chances, stored, position) then return true end
    end
    local moved = effect(evidence, arm)
    return moved < small and tie(scores, #candidates, scores[best] - moved, chances)
  end

  return {
    score = score,
    weigh = not rules.policy.strict and weigh,
    shortlists = not rules.policy.strict and shortlists,
    never_borrows = true,
    shows_scores = true,
  }
end
