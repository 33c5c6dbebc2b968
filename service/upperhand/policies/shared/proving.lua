-- Makes a policy that starves its losers gather the evidence to name a winner, for an experiment
-- that waits for one. Proof takes the same pulls of the losers at any pace, so a brisk one costs
-- no more reward than a slow one.
local challengers = require("policies.shared.challengers")
local SHARE = 0.5 -- of decisions

return function(weigh, rules)
  local proving = {}
  return function(evidence, candidates, scores, best, chances, ...)
    local weighed = weigh and weigh(evidence, candidates, scores, best, chances, ...)
    challengers(evidence, candidates, rules, proving)
    for i = 1, #candidates do
      local own = weighed and chances[i] or i == best and 1 or 0
      chances[i] = (1 - SHARE) * own + SHARE * proving[i]
    end
    return true
  end
end
