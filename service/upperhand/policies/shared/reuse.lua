-- Has a chooser score no more than it must: a select may reuse the work of the one before, if it has
-- the same list of candidates. So a list must not be changed once it has been passed in.
local S = require("policies.shared.statistics")

local function may_narrow(rules, policy, stored)
  -- These compare each arm with all the others, so no arm can be left out of a scoring.
  local needs_all = rules.sampled or rules.prior_pulls or rules.seeks_winner
  return not needs_all and policy.shortlists and policy.shortlists(stored)
end

return function(chooser, rules, policy, evidence_of, note_pull)
  local scores, settle, serve = chooser.scores, chooser.settle, chooser.serve
  local scored, scored_in, scored_on, shortlist -- the candidates, statistics and evidence
  local freshness = 0 -- the chances serve again while this is above 0

  local function score(own, overall, candidates, now)
    scored_on = evidence_of(own, overall, candidates, now)
    policy.score(scored_on, candidates, scores)
  end

  -- False if the list has had its turn, or has fallen below the arms that it left out.
  local function use_shortlist(own, overall, now)
    if shortlist.uses <= 0 then return false end
    shortlist.uses = shortlist.uses - 1
    score(own, overall, shortlist, now)
    return settle(scored_on, shortlist, own, own, 0) >= shortlist.cutoff
  end

  function chooser.choose(own, overall, candidates, now)
    local alone = not overall or policy.never_borrows -- borrowed evidence moves with every pull
    local again = alone and candidates == scored and own == scored_in
    if again and freshness > 0 then
      if note_pull then note_pull(own, now) end
      if policy.random_scores then
        policy.score(nil, candidates, scores)
        settle(scored_on, candidates, own, own, 0)
      end
    else
      local narrow = alone and #candidates > S.MANY_ARMS and may_narrow(rules, policy, own)
      if not (narrow and again and shortlist and use_shortlist(own, overall, now)) then
        scored, scored_in = candidates, own
        score(own, overall, candidates, now)
        shortlist = narrow and require("policies.shared.shortlist")(candidates, scores, own)
        if shortlist then
          use_shortlist(own, overall, now)
        else
          settle(scored_on, candidates, own, own, 0)
        end
      end
      freshness = policy.wear and rules.half_life == 0 and 1 or 0
    end
    local arm, chance, place = serve(shortlist or candidates)
    if freshness > 0 then freshness = place and freshness - policy.wear(scored_on, arm) or 0 end
    return arm, chance
  end

  -- Call when `arm`'s statistics, or with no arm the scores, have changed other than by `choose`.
  function chooser.changed(arm)
    freshness = 0
    if not (shortlist and shortlist.place_of[arm]) then scored = nil end
  end
end
