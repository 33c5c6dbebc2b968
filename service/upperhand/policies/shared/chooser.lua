-- Turns a policy's scores into choices, with the floor mixed in.
local choice = require("policies.shared.choice")
local highest, draw = choice.highest, choice.draw

return function(rules, policy, random, evidence_of)
  local weigh = policy.weigh
  local least_spread = rules.floor + (1 - rules.floor) * (policy.spread or 0)
  if rules.seeks_winner then weigh = require("policies.shared.proving")(weigh, rules) end
  local scores, chances = table.new(4, 0), table.new(4, 0)
  local best, weighed, spread -- of the latest scoring

  -- Works out each arm's chance from `scores`, which the caller has filled. Returns the highest.
  local function settle(evidence, candidates, own, top, position)
    best = highest(scores, candidates, not policy.first_wins and own)
    weighed = weigh and #candidates > 1
      and weigh(evidence, candidates, scores, best, chances, top, position)
    local recheck = evidence.recheck
    spread = recheck and least_spread + (1 - least_spread) * recheck or least_spread
    return scores[best]
  end

  -- The arm to serve, the chance that it had, and its place in `candidates` if it has one.
  local function serve(candidates)
    local size, place, arm = candidates.out_of or #candidates, best, nil
    if spread > 0 and random() < spread then
      place = math.min(size, math.floor(random() * size) + 1)
      if candidates.whole then
        arm = candidates.whole[place]
        place = candidates.place_of[arm]
      end
    elseif weighed then
      place = draw(chances, #candidates, random())
    end
    arm = arm or candidates[place]
    if size == 1 then return arm, 1, place end
    if policy.random_scores and spread < 1 then return arm, nil, place end
    local chance = weighed and (chances[place] or 0) or place == best and 1 or 0
    return arm, spread / size + (1 - spread) * chance, place
  end

  local function choose(own, overall, candidates, now)
    local evidence = evidence_of(own, overall, candidates, now)
    policy.score(evidence, candidates, scores)
    settle(evidence, candidates, own, own, 0)
    return serve(candidates)
  end

  return { choose = choose, settle = settle, serve = serve, scores = scores }
end
