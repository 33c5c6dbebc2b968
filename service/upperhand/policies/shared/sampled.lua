-- Evidence where a decision without a reward says nothing, as when a judge scores one in ten.
--
-- Only rewarded decisions count. An arm that has had fewer rewards than its pulls would usually
-- bring has the rest pending. One that has never had any is taken to be broken: beyond the first
-- few, each reward that it owes counts as the minimum.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, REWARDS, GAIN, SQUARES = S.WIDTH, S.PULLS, S.REWARDS, S.GAIN, S.SQUARES
local PENDING = S.PENDING
local max, min = math.max, math.min

local GRACE = 5 -- rewards; a working arm goes so long without one less than 1% of the time
local NONE = 1e-6 -- what rounding may leave of a difference of two equal counts

-- For a policy whose bonus counts pulls, a reward stands for this many at most. Its bonus is then
-- no less than 1.4 standard errors of a coin, at 20,000 pulls, however few are rewarded.
local MOST_PULLS_A_REWARD = 10
local PRIOR_REWARDS = 2 -- at the pooled mean, so that one low score does not sink an arm

return function(rules)
  local worst, source = rules.min - rules.default, {}

  function source.fill(view, statistics, counts, candidates)
    local rewards, pulls = 0, 0
    for at = WIDTH, rules.arms * WIDTH, WIDTH do
      if statistics[at + REWARDS] > 0 then
        rewards, pulls = rewards + statistics[at + REWARDS], pulls + statistics[at + PULLS]
      end
    end
    local share = pulls > 0 and min(1, rewards / pulls) or 1
    for i = 1, #candidates do
      local at = candidates[i] * WIDTH
      local n, usual, owed = counts[at + REWARDS], counts[at + PULLS] * share, 0
      if n < NONE and rewards > 0 then owed = max(0, usual - GRACE) end
      view[at + PULLS], view[at + PENDING] = n + owed, max(0, usual - n - owed)
      view[at + GAIN] = counts[at + GAIN] + owed * worst
      view[at + SQUARES] = counts[at + SQUARES] + owed * worst * worst
    end
    -- The header's sums include the arms that were left out, so the count must too.
    view[S.TOTAL_PULLS] = source.rewards_in(statistics, rewards, share)
    view[S.TOTAL_PENDING] = max(0, statistics[S.TOTAL_PULLS] * share - view[S.TOTAL_PULLS])
    view.pulls_a_reward = min(MOST_PULLS_A_REWARD, 1 / share)
    return 1
  end

  function source.rewards_in(statistics, rewards, share)
    local left_out = statistics[S.TOTAL_PULLS]
    for at = WIDTH, rules.arms * WIDTH, WIDTH do left_out = left_out - statistics[at + PULLS] end
    return rewards + (left_out > NONE and left_out * share or 0)
  end

  -- Restates the view for a policy that knows nothing of pending rewards.
  function source.as_pulls(view, candidates, pulls_a_reward)
    local total = view[S.TOTAL_PULLS]
    local pooled, sum = total > 0 and view[S.TOTAL_GAIN] / total or 0, 0
    for i = 1, #candidates do
      local at = candidates[i] * WIDTH
      local mean = (view[at + GAIN] + PRIOR_REWARDS * pooled) / (view[at + PULLS] + PRIOR_REWARDS)
      local n = (view[at + PULLS] + view[at + PENDING]) * pulls_a_reward
      view[at + PULLS], view[at + GAIN], sum = n, mean * n, sum + n
    end
    view[S.TOTAL_PULLS] = max(sum, total * pulls_a_reward)
  end

  return source
end
