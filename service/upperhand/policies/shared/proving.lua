-- Makes a policy that starves its losers gather the evidence to name a winner, for an experiment
-- that waits for one. Proof takes the same pulls of the losers at any pace, so a brisk one costs
-- no more reward than a slow one.
local challengers = require("policies.shared.challengers")

-- The share of decisions spent on it falls once there is ample evidence, since a winner may still
-- wait days for the reward window. It stays above 0 in case the results need more.
local MOST, LEAST = 0.5, 0.04
local AMPLE = 36 -- a squared z-score, about twice what a winner needs

return function(weigh, rules)
  local proving = {}
  return function(evidence, candidates, scores, best, chances, ...)
    local weighed = weigh and weigh(evidence, candidates, scores, best, chances, ...)
    local proven = challengers(evidence, candidates, rules, proving) / AMPLE
    local share = LEAST + (MOST - LEAST) / (1 + proven ^ 3)
    for i = 1, #candidates do
      local own = weighed and chances[i] or i == best and 1 or 0
      chances[i] = (1 - share) * own + share * proving[i]
    end
    return true
  end
end
