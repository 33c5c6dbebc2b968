-- Counts brought from elsewhere. They are never stored, so editing a prior simply replaces it.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, GAIN, SQUARES = S.WIDTH, S.PULLS, S.GAIN, S.SQUARES
local abs, max = math.abs, math.max

local SEEN_PULLS, SEEN_AT = -1, 0 -- the table "priors", at 2 * arm

return function(rules, memory)
  local priors = {}

  -- A function from an arm to its prior's pulls and gain. They decay from when they were first seen.
  function priors.of(statistics, now)
    local seen = S.has_decayed(statistics) and memory("priors", 2, rules.arms, 0)
    return function(arm)
      local pulls, left = rules.prior_pulls[arm] or 0, 1
      if pulls == 0 then return 0, 0 end
      if seen then
        if seen[2 * arm + SEEN_PULLS] ~= pulls then
          seen[2 * arm + SEEN_PULLS], seen[2 * arm + SEEN_AT], seen.dirty[arm] = pulls, now, true
        end
        left = require("policies.shared.decay").weight(statistics, seen[2 * arm + SEEN_AT])
      end
      return pulls * left, rules.prior_gains[arm] * left
    end
  end

  -- Adds the candidates' priors to `view`. Each pull of a prior counts as `level` pulls.
  function priors.add(view, prior_of, candidates, level)
    -- A leader that falls short of its prior must not drag down the priors of arms not yet tried.
    level = math.min(level, 1)
    -- A prior has no squares. Its gains are taken to be as large as those seen here, or the most.
    local typical = view[S.TOTAL_SIZE] > 0 and view[S.TOTAL_SQUARES] / view[S.TOTAL_SIZE]
      or max(rules.max - rules.default, rules.default - rules.min)
    for i = 1, #candidates do
      local at, pulls, gain = candidates[i] * WIDTH, prior_of(candidates[i])
      if pulls > 0 then
        local squares = abs(gain) * max(typical, abs(gain) / pulls)
        view[at + PULLS], view[at + GAIN] = view[at + PULLS] + pulls * level, view[at + GAIN] + gain
        view[at + SQUARES] = view[at + SQUARES] + squares
        view[S.TOTAL_PULLS] = view[S.TOTAL_PULLS] + pulls * level
        view[S.TOTAL_GAIN] = view[S.TOTAL_GAIN] + gain
        view[S.TOTAL_SIZE] = view[S.TOTAL_SIZE] + abs(gain)
        view[S.TOTAL_SQUARES] = view[S.TOTAL_SQUARES] + squares
      end
    end
  end

  return priors
end
