-- From the stored statistics to what a policy scores: pending or sampled rewards are allowed for,
-- priors added, and other segments borrowed from.
--
-- The result is a view: laid out as statistics are, never stored, and filled only for the
-- candidates. Its PULLS are the pulls whose outcome is known, and PENDING holds the rest. It may also
-- have `swing`, how far rates have gone up and down, and `recheck`, a share to spread evenly.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, GAIN, SQUARES, PENDING = S.WIDTH, S.PULLS, S.GAIN, S.SQUARES, S.PENDING
local TOTAL_PULLS, TOTAL_GAIN = S.TOTAL_PULLS, S.TOTAL_GAIN
local TOTAL_SIZE, TOTAL_SQUARES = S.TOTAL_SIZE, S.TOTAL_SQUARES
local MOST_UNPACKED = 7500 -- unpack fails near 8,000 values

-- A source fills a view's rows and its two totals of pulls, and returns what a prior's pull counts
-- as. With this one, a decision is worth the default until its reward comes.
local as_counted = {}
function as_counted.fill(view, statistics, counts, candidates)
  for i = 1, #candidates do
    local at = candidates[i] * WIDTH
    view[at + PULLS], view[at + PENDING] = counts[at + PULLS], 0
    view[at + GAIN], view[at + SQUARES] = counts[at + GAIN], counts[at + SQUARES]
  end
  view[TOTAL_PULLS], view[S.TOTAL_PENDING] = statistics[TOTAL_PULLS], 0
  return 1
end

return function(rules, memory, policy)
  local priors = rules.prior_pulls and require("policies.shared.priors")(rules, memory)
  local source, views, others = as_counted, {}, {}

  -- A segment that borrows gets the priors that way. The lower slots get them from the top.
  local function priors_of(statistics, now)
    local applies = statistics.name == "all" or policy.never_borrows and statistics.on_top
    return priors and applies and priors.of(statistics, now)
  end

  if rules.sampled then
    source = require("policies.shared.sampled")(rules)
  elseif policy.sees_pending then
    source = require("policies.shared.pending")(rules, memory, priors_of)
  end
  local prepare, fill = source.prepare, source.fill

  local function view_of(statistics, counts, candidates, now)
    local view = views[statistics]
    if not view then
      view = { unpack(statistics, 1, math.min(#statistics, MOST_UNPACKED)) } -- only to make room
      views[statistics] = view
    end
    if prepare then prepare(statistics, now) end
    local prior_level = fill(view, statistics, counts, candidates)
    view[TOTAL_GAIN], view[TOTAL_SIZE] = statistics[TOTAL_GAIN], statistics[TOTAL_SIZE]
    view[TOTAL_SQUARES] = statistics[TOTAL_SQUARES]
    local prior_of = priors and priors_of(statistics, now)
    if prior_of then priors.add(view, prior_of, candidates, prior_level) end
    return view
  end

  local function evidence_of(own, overall, candidates, now)
    local view = view_of(own, own, candidates, now)
    if overall and not policy.never_borrows then
      local segments = require("policies.shared.segments")
      segments.subtract(others, own, overall, candidates, rules)
      segments.borrow(view, view_of(overall, others, candidates, now), own, overall, candidates, rules)
    end
    if source.as_pulls and not policy.sees_pending then
      source.as_pulls(view, candidates, view.pulls_a_reward)
    end
    return view
  end

  return evidence_of, prepare, source.credit
end
