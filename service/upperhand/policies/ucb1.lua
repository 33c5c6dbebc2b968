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
local abs, huge, log, max, sqrt = math.abs, math.huge, math.log, math.max, math.sqrt

-- Both leave alone any run that is short enough to check by hand.
local SMALL_EFFECT = 0.001 -- of `scale`
local SHORT_RUN = 100 -- decisions

return function(rules, _, memory)
  local exploration, scale = rules.policy.exploration, rules.policy.scale or rules.max - rules.min
  local hold_late_arms

  local function score(evidence, candidates, scores)
    local reach = exploration * log(max(evidence[TOTAL_PULLS], 1)) -- decay can take t below 1
    for i = 1, #candidates do
      local at = candidates[i] * WIDTH
      local n = evidence[at + PULLS]
      scores[i] = n > 0 and evidence[at + GAIN] / n + scale * sqrt(reach / n) or huge
    end
  end

  -- How far one more pull would move the arm's score.
  local function effect(evidence, arm)
    local t, n = max(evidence[TOTAL_PULLS], 1), evidence[arm * WIDTH + PULLS]
    if n <= 0 then return huge end
    local bonus = sqrt(exploration * log(t) / n) - sqrt(exploration * log(t + 1) / (n + 1))
    return abs(evidence[arm * WIDTH + GAIN] / (n * (n + 1)) + scale * bonus)
  end

  local function margin(evidence, arm)
    local moved = effect(evidence, arm)
    return moved < SMALL_EFFECT * scale and moved
  end

  -- UCB1 returns to every arm before the run has doubled, and its first round takes `arms` pulls.
  local function absent(stored, arm)
    local last = stored[arm * WIDTH + LAST_PULL]
    local idle = stored[CLOCK] - last
    return idle > last and idle >= SHORT_RUN and idle > 2 * rules.arms
  end

  local function weigh(evidence, candidates, scores, best, chances, stored, position)
    if stored[CLOCK] < SHORT_RUN then return false end
    if stored[HAS_LATE_ARMS] > 0 or absent(stored, candidates[best]) then
      hold_late_arms = hold_late_arms
        or require("policies.shared.late_arms")(rules, memory, absent, effect, margin)
      if hold_late_arms(evidence, candidates, scores, chances, stored, position) then return true end
    end
    local width = margin(evidence, candidates[best])
    return width and tie(scores, #candidates, scores[best] - width, chances)
  end

  local function shortlists(stored) return stored[HAS_LATE_ARMS] == 0 end

  return {
    score = score,
    weigh = not rules.policy.strict and weigh,
    shortlists = not rules.policy.strict and shortlists,
    never_borrows = true,
    shows_scores = true,
  }
end
