-- The decision step that the service and the simulator share: choose, rank, count and learn.
--
-- open(rules, memory, random) takes model/policy.py's Rules, a source of uniform numbers, and
-- memory(name, width, rows, header_rows): a flat array of numbers that outlives the call, whose
-- row r is saved once `dirty[r]` is set. The rows after `header_rows`, if given, are one an arm.
-- Arms past `rules.listed`, if that is given, have been left out and only learn late rewards.
--
-- Selects and the top slot of rankings share the statistics "all"; the other slots share "lower".
-- Each segment has its own pair, beside these overall ones.
--
-- A policy is a function of (rules, random, memory) that returns `score` and any of the rest:
--   score(evidence, candidates, scores)  fills scores[i] for candidates[i]; the highest is served
--   weigh(evidence, candidates, scores, best, chances, stored, position)
--                  returns true if it has filled chances[i], to draw the arm from those instead
--   wear(evidence, arm)  how much a pull outdates the chances; they serve again until this sums to 1
--   shortlists(stored)   true if, of very many arms, only the highest need be scored again
--   spread         the share of decisions it makes evenly at random
--   random_scores  true when scores are random draws, so that no closed form gives an arm's chance
--   first_wins     true when a tie goes to the first arm, not the one whose last pull is oldest
--   never_borrows  true when a segment decides on its own counts alone
--   shows_scores   true when a score is a gain that means something to a reader
--   sees_pending   true when it reads PENDING, so a decision need not count as the default
local S = require("policies.shared.statistics")
local WIDTH, HEADER_ROWS, DECAY = S.WIDTH, S.HEADER_ROWS, S.DECAY
local count_pull, count_reward = S.count_pull, S.count_reward
local min, remove = math.min, table.remove

local MANY_ARMS = 100 -- past this, `learner.scored` counts the arms scored, for a caller to pace by

local function as_stored(statistics) return statistics end
local function decay() return require("policies.shared.decay") end
local function position_bias() return require("policies.shared.position_bias") end
local function segments() return require("policies.shared.segments") end

local function open(rules, memory, random)
  local policy = require("policies.shared.registry")[rules.policy.name]()(rules, random, memory)
  local both, opened, learner = {}, {}, { scored = 0 }
  if rules.arms > MANY_ARMS then
    local uncounted = policy.score
    function policy.score(evidence, candidates, scores)
      learner.scored = learner.scored + #candidates
      return uncounted(evidence, candidates, scores)
    end
  end
  local score = policy.score

  local function load(name)
    local statistics = memory(name, WIDTH, rules.arms + HEADER_ROWS, HEADER_ROWS)
    statistics.name, statistics.on_top, opened[name] = name, name:sub(1, 3) == "all", statistics
    if statistics.settle then
      function statistics.returned(arm, header) decay().catch_up(statistics, arm, header) end
      statistics.settle()
    end
    return statistics
  end

  local function current(name, now, overall)
    local statistics = opened[name] or load(name)
    if rules.half_life > 0 or statistics[DECAY] > 0 then
      decay().apply(statistics, rules, now, overall)
    end
    return statistics
  end

  -- The statistics that a decision belongs to and, for a segment's, the overall ones too.
  local function statistics_of(name, segment, now)
    local overall = current(name, now)
    if segment == 0 then return overall, nil end
    return current(name .. segment, now, overall), overall
  end

  -- With no feature that needs more, a policy reads the stored statistics as they are.
  local evidence_of, note_pull, note_reward = as_stored, nil, nil
  local borrows = rules.segments > 0 and not policy.never_borrows
  if borrows or policy.sees_pending or rules.sampled or rules.prior_pulls then
    evidence_of, note_pull, note_reward = require("policies.shared.evidence")(rules, memory, policy)
  end
  local chooser = require("policies.shared.chooser")(rules, policy, random, evidence_of, note_pull)
  local choose, scores = chooser.choose, chooser.scores

  local function pull(own, overall, arm, weight)
    if overall then segments().count_overall(own, overall, arm, weight) end
    count_pull(own, arm, weight)
  end

  -- An `uncounted` choice is no pull until it is passed to `count`.
  function learner.choose(candidates, segment, now, uncounted)
    local own, overall = opened.all, nil
    if not own or segment > 0 or own[DECAY] > 0 then
      own, overall = statistics_of("all", segment, now)
    end
    local arm, chance = choose(own, overall, candidates, now)
    if uncounted then return arm, chance end
    if overall then pull(own, overall, arm, 1) else count_pull(own, arm, 1) end
    return arm, chance
  end

  -- Each chance is conditional on the slots above it.
  function learner.rank(candidates, count, segment, now)
    local left, arms, probabilities = {}, {}, {}
    count = min(count, #candidates)
    for i = 1, #candidates do left[i] = candidates[i] end
    local bias = position_bias()
    local slots = bias.open(memory, count)
    local top, overall = statistics_of("all", segment, now)
    local lower, lower_overall = statistics_of("lower", segment, now)
    local own, evidence = top, evidence_of(top, overall, left, now)
    bias.combine(both, evidence, evidence_of(lower, lower_overall, left, now), left)
    score(evidence, left, scores)
    for position = 1, count do
      if position == 2 then
        own, overall, evidence = lower, lower_overall, both
        score(evidence, left, scores)
      end
      local arm, chance, place = chooser.pick(evidence, left, own, top, position)
      remove(left, place)
      remove(scores, place)
      pull(own, overall, arm, bias.show(slots, both, arm, position))
      arms[position], probabilities[position] = arm, chance
    end
    return arms, probabilities
  end

  -- Counts a pull that was chosen elsewhere. `position` is 0 for a select, and from 1 in a ranking.
  function learner.count(arm, segment, position, now)
    local own, overall = statistics_of("all", segment, now)
    local only, weight = { arm }, 1
    local on_top = evidence_of(own, overall, only, now)
    if position > 0 then
      local bias, lower, lower_overall = position_bias(), statistics_of("lower", segment, now)
      bias.combine(both, on_top, evidence_of(lower, lower_overall, only, now), only)
      weight = bias.show(bias.open(memory, position), both, arm, position)
      if position > 1 then own, overall = lower, lower_overall end
    end
    pull(own, overall, arm, weight)
    chooser.changed(arm)
  end

  local function credit(statistics, arm, gain, earlier, decided_at)
    local weight = S.has_decayed(statistics) and decay().weight(statistics, decided_at) or 1
    count_reward(statistics, arm, gain, earlier, weight)
    if note_reward and gain ~= (earlier or 0) and arm <= (rules.listed or arm) then
      note_reward(statistics, arm, gain, earlier or 0, weight, decided_at)
    end
  end

  -- `reward` is the decision's total so far, and `previous` its total before, or nil.
  function learner.learn(arm, segment, position, decided_at, reward, now, previous)
    local own, overall = statistics_of(position > 1 and "lower" or "all", segment, now)
    local gain, earlier = reward - rules.default, previous and previous - rules.default
    credit(own, arm, gain, earlier, decided_at)
    if overall then credit(overall, arm, gain, earlier, decided_at) end
    chooser.changed(arm)
    local change = gain - (earlier or 0)
    if position > 0 and change ~= 0 then
      local bias = position_bias()
      bias.credit(bias.open(memory, position), position, change)
    end
  end

  -- Each pulled arm's score, as a reward, under a policy that shows them.
  function learner.scores(candidates, now)
    local by_arm, all = {}, {}
    if not policy.shows_scores then return by_arm end
    score(evidence_of(current("all", now), nil, candidates, now), candidates, all)
    for i, arm in ipairs(candidates) do
      if all[i] < math.huge then by_arm[arm] = rules.default + all[i] end
    end
    return by_arm
  end

  return learner
end

return { open = open }
