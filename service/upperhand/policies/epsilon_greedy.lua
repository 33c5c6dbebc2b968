-- Epsilon-greedy (Sutton and Barto, 2018): with chance epsilon any arm, else the best mean so far.
-- Means start at 0, and a tie goes to the first arm.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, GAIN = S.WIDTH, S.PULLS, S.GAIN

return function(rules)
  local unpulled = -rules.default -- the gain of a reward of 0

  local function score(evidence, candidates, scores)
    for i = 1, #candidates do
      local at = candidates[i] * WIDTH
      local n = evidence[at + PULLS]
      scores[i] = n > 0 and evidence[at + GAIN] / n or unpulled
    end
  end

  return { score = score, spread = rules.policy.epsilon, first_wins = true }
end
