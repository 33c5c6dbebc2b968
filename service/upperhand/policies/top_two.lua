-- Top-two sampling (Russo, 2016): traffic goes to the leader and to whichever arms may yet beat it.
-- It aims to prove a winner soonest, not to earn the most meanwhile. Every choice is at random,
-- with chances in closed form (challengers.lua).
local challengers = require("policies.shared.challengers")

return function(rules)
  local function score(_, candidates, scores)
    for i = 1, #candidates do scores[i] = 0 end
  end

  local function weigh(evidence, candidates, _, _, chances)
    challengers(evidence, candidates, rules, chances)
    return true
  end

  return { score = score, weigh = weigh, first_wins = true, sees_pending = true }
end
