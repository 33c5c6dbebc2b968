-- Turns a policy's scores into choices, with the floor mixed in, and scores no more than it must.
--
-- A select may reuse the work of the one before, if it has the same list of candidates. So a list
-- must not be changed once it has been passed in.
local choice = require("policies.shared.choice")
local highest, draw = choice.highest, choice.draw
local floor, min = math.floor, math.min

local MANY_ARMS = 100 -- up to this many, a shortlist would save little

return function(rules, policy, random, evidence_of, note_pull)
  local score, weigh, oldest_wins = policy.score, policy.weigh, not policy.first_wins
  local least_spread = rules.floor + (1 - rules.floor) * (policy.spread or 0)
  -- These compare each arm with all the others, so no arm can be left out of a scoring.
  local needs_all = rules.sampled or rules.prior_pulls or rules.seeks_winner
  if rules.seeks_winner then weigh = require("policies.shared.proving")(weigh, rules) end
  local scores, chances, chooser = {}, {}, {}
  local best, weighed, spread -- of the latest scoring
  local scored, scored_in, scored_on, shortlist -- its candidates, statistics and evidence
  local freshness = 0 -- its chances serve again while this is above 0
  chooser.scores = scores

  local function settle(evidence, candidates, own, top, position)
    best = highest(scores, candidates, oldest_wins and own)
    weighed = weigh and #candidates > 1
      and weigh(evidence, candidates, scores, best, chances, top, position)
    spread = least_spread + (1 - least_spread) * (evidence.recheck or 0)
  end

  -- The arm to serve, the chance that it had, and its place in `candidates` if it has one.
  local function serve(candidates)
    local size, place, arm = candidates.out_of or #candidates, best, nil
    if spread > 0 and random() < spread then
      place = min(size, floor(random() * size) + 1)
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

  local function try_shortlist(own, overall, candidates, now)
    shortlist = shortlist or require("policies.shared.shortlist")(candidates, scores, own)
    if shortlist.uses <= 0 then return false end
    shortlist.uses, scored_on = shortlist.uses - 1, evidence_of(own, overall, shortlist, now)
    score(scored_on, shortlist, scores)
    settle(scored_on, shortlist, own, own, 0)
    return scores[best] >= shortlist.cutoff
  end

  function chooser.choose(own, overall, candidates, now)
    local again = candidates == scored and own == scored_in
      and (not overall or policy.never_borrows)
    if again and freshness > 0 then
      if note_pull then note_pull(own, now) end
    else
      local narrow = again and #candidates > MANY_ARMS and not needs_all
        and policy.shortlists and policy.shortlists(own)
      if not (narrow and try_shortlist(own, overall, candidates, now)) then
        scored, scored_in, shortlist = candidates, own, nil
        scored_on = evidence_of(own, overall, candidates, now)
        score(scored_on, candidates, scores)
        settle(scored_on, candidates, own, own, 0)
      end
      freshness = policy.wear and rules.half_life == 0 and 1 or 0
    end
    local arm, chance, place = serve(shortlist or candidates)
    if freshness > 0 then freshness = place and freshness - policy.wear(scored_on, arm) or 0 end
    return arm, chance
  end

  -- One slot of a ranking, from `scores` as the caller has filled them.
  function chooser.pick(evidence, candidates, own, top, position)
    scored = nil
    settle(evidence, candidates, own, top, position)
    return serve(candidates)
  end

  -- Call when `arm`'s statistics have changed other than by `choose`.
  function chooser.changed(arm)
    freshness = 0
    if not (shortlist and shortlist.place_of[arm]) then scored = nil end
  end

  return chooser
end
