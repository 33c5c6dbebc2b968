-- The decision step that the service and the simulator share: choose, rank, count and learn.
--
-- open(rules, memory, random) takes model/policy.py's Rules, a source of uniform numbers, and
-- memory(name, width, rows, header_rows): a flat array of numbers that outlives the call, whose
-- row r is saved once `dirty[r]` is set. The rows after `header_rows`, if given, are one an arm.
--
-- Selects and the top slot of rankings share the statistics "all"; the other slots share "lower".
-- Each segment has its own pair, beside these overall ones.
--
-- A policy is a function of (rules, random, memory) that returns `score` and any of the rest:
--   score(evidence, candidates, scores)  fills scores[i] for candidates[i]; the highest is served
--   weigh(evidence, candidates, scores, best, chances, stored, position)
--                  returns true if it has filled chances[i], to draw the arm from those instead
--   spread         the share of decisions it makes evenly at random
--   random_scores  true when scores are random draws, so that no closed form gives an arm's chance
--   first_wins     true when a tie goes to the first arm, not the one whose last pull is oldest
--   never_borrows  true when a segment decides on its own counts alone
--   shows_scores   true when a score is a gain that means something to a reader
--   follows_rises  true when it reads the SHIFT that trend.lua keeps
local S = require("policies.shared.statistics")
local choice = require("policies.shared.choice")
local WIDTH, HEADER_ROWS, DECAY = S.WIDTH, S.HEADER_ROWS, S.DECAY
local count_pull, count_reward, highest = S.count_pull, S.count_reward, choice.highest
local floor, min, remove = math.floor, math.min, table.remove

local function decay() return require("policies.shared.decay") end
local function position_bias() return require("policies.shared.position_bias") end
local function segments() return require("policies.shared.segments") end

local function open(rules, memory, random)
  local policy = require("policies.shared.registry")[rules.policy.name]()(rules, random, memory)
  local score, weigh, first_wins = policy.score, policy.weigh, policy.first_wins
  local spread = rules.floor + (1 - rules.floor) * (policy.spread or 0)
  local scores, chances, views, opened, learner = {}, {}, {}, {}, {}

  local function load(name)
    local statistics = memory(name, WIDTH, rules.arms + HEADER_ROWS, HEADER_ROWS)
    statistics.name, opened[name] = name, statistics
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

  local function view(name)
    views[name] = views[name] or {}
    return views[name]
  end

  local function evidence_of(own, overall, candidates)
    if not overall or policy.never_borrows then return own end
    return segments().blend(view(overall.name), own, overall, candidates, rules)
  end

  local function pull(own, overall, arm, weight)
    if overall then segments().count_overall(own, overall, arm, weight) end
    count_pull(own, arm, weight)
  end

  -- The place in `candidates` to serve, given their scores, and the chance that it had.
  local function pick(evidence, candidates, own, top, position)
    local size, best = #candidates, highest(scores, candidates, not first_wins and own)
    local weighed = weigh and size > 1
      and weigh(evidence, candidates, scores, best, chances, top, position)
    local place = best
    if spread > 0 and random() < spread then
      place = min(size, floor(random() * size) + 1)
    elseif weighed then
      place = choice.draw(chances, size, random())
    end
    if size == 1 then return 1, 1 end
    if policy.random_scores and spread < 1 then return place, nil end
    local chance = weighed and chances[place] or place == best and 1 or 0
    return place, spread / size + (1 - spread) * chance
  end

  -- An `uncounted` choice is no pull until it is passed to `count`.
  function learner.choose(candidates, segment, now, uncounted)
    local own, overall = statistics_of("all", segment, now)
    local evidence = evidence_of(own, overall, candidates)
    score(evidence, candidates, scores)
    local place, chance = pick(evidence, candidates, own, own, 0)
    if not uncounted then pull(own, overall, candidates[place], 1) end
    return candidates[place], chance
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
    local own, evidence = top, evidence_of(top, overall, left)
    local both = bias.combine(view("both"), evidence, evidence_of(lower, lower_overall, left), left)
    score(evidence, left, scores)
    for position = 1, count do
      if position == 2 then
        own, overall, evidence = lower, lower_overall, both
        score(evidence, left, scores)
      end
      local place, chance = pick(evidence, left, own, top, position)
      local arm = remove(left, place)
      remove(scores, place)
      pull(own, overall, arm, bias.show(slots, both, arm, position))
      arms[position], probabilities[position] = arm, chance
    end
    return arms, probabilities
  end

  -- Counts a pull that was chosen elsewhere. `position` is 0 for a select, and from 1 in a ranking.
  function learner.count(arm, segment, position, now)
    local own, overall = statistics_of("all", segment, now)
    local weight = 1
    if position > 0 then
      local bias, lower, lower_overall = position_bias(), statistics_of("lower", segment, now)
      local both = bias.combine(view("both"), own, lower, { arm })
      weight = bias.show(bias.open(memory, position), both, arm, position)
      if position > 1 then own, overall = lower, lower_overall end
    end
    pull(own, overall, arm, weight)
  end

  local function credit(statistics, arm, gain, earlier, decided_at)
    local decayed = statistics[DECAY] > 0 or statistics[S.EARLIER_DECAY] > 0
    local weight = decayed and decay().weight(statistics, decided_at) or 1
    count_reward(statistics, arm, gain, earlier, weight)
  end

  -- `reward` is the decision's total so far, and `previous` its total before, or nil.
  function learner.learn(arm, segment, position, decided_at, reward, now, previous)
    local own, overall = statistics_of(position > 1 and "lower" or "all", segment, now)
    local gain, earlier = reward - rules.default, previous and previous - rules.default
    credit(own, arm, gain, earlier, decided_at)
    if overall then credit(overall, arm, gain, earlier, decided_at) end
    local change = gain - (earlier or 0)
    if change == 0 then return end
    if position > 0 then
      local bias = position_bias()
      bias.credit(bias.open(memory, position), position, change)
    end
    -- A half-life follows rises by itself. The overall SHIFT already serves the segments.
    local free = rules.half_life == 0 and (overall or rules.segments == 0)
    if policy.follows_rises and position <= 1 and free then
      local block = memory(overall and "trend" .. segment or "trend", 2, rules.arms + 2, 2)
      require("policies.shared.trend")(own, block, rules, arm, change, decided_at, now)
    end
  end

  -- Each pulled arm's score, as a reward, under a policy that shows them.
  function learner.scores(candidates, now)
    local by_arm = {}
    if not policy.shows_scores then return by_arm end
    score(evidence_of(current("all", now), nil, candidates), candidates, scores)
    for i, arm in ipairs(candidates) do
      if scores[i] < math.huge then by_arm[arm] = rules.default + scores[i] end
    end
    return by_arm
  end

  return learner
end

return { open = open }
