-- The decision step that the service and the simulator share: choose, rank, count and learn.
--
-- open(rules, memory, random) takes model/policy.py's Rules, a source of uniform numbers, and
-- memory(name, width, rows, header_rows): a flat array of numbers that outlives the call, whose
-- row r is saved once `dirty[r]` is set. The rows after `header_rows`, if given, are one an arm.
-- It returns a learner, whose methods are below.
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
--   shortlists(stored)   true if, of very many arms, only the highest need be chosen from
--   spread         the share of decisions it makes evenly at random
--   random_scores  true when scores are random draws, so that no closed form gives an arm's chance.
--                  With `wear`, `score` may get no evidence, and then draws anew from the last
--   first_wins     true when a tie goes to the first arm, not the one whose last pull is oldest
--   never_borrows  true when a segment decides on its own counts alone
--   shows_scores   true when a score is a gain that means something to a reader
--   sees_pending   true when it reads PENDING, so a decision need not count as the default
local S = require("policies.shared.statistics")
local WIDTH, HEADER_ROWS, DECAY = S.WIDTH, S.HEADER_ROWS, S.DECAY
local count_pull, count_reward = S.count_pull, S.count_reward

local Learner = table.new(0, 8)
Learner.__index = Learner

local function as_stored(statistics) return statistics end

local function load(self, name)
  local statistics = self.memory(name, WIDTH, self.rules.arms + HEADER_ROWS, HEADER_ROWS)
  statistics.name, statistics.on_top, self.opened[name] = name, name:sub(1, 3) == "all", statistics
  if statistics.settle then
    function statistics.returned(arm, header)
      require("policies.shared.decay").catch_up(statistics, arm, header)
    end
    statistics.settle()
  end
  return statistics
end

local function current(self, name, now, overall)
  local statistics = self.opened[name] or load(self, name)
  if self.rules.half_life > 0 or statistics[DECAY] > 0 then
    require("policies.shared.decay").apply(statistics, self.rules, now, overall)
  end
  return statistics
end

-- The statistics that a decision belongs to and, for a segment's, the overall ones too.
local function statistics_of(self, name, segment, now)
  local overall = self.opened[name]
  if not overall or overall[DECAY] > 0 then overall = current(self, name, now) end
  if segment == 0 then return overall, nil end
  return current(self, name .. segment, now, overall), overall
end

local function pull(own, overall, arm, weight)
  if overall then require("policies.shared.segments").count_overall(own, overall, arm, weight) end
  count_pull(own, arm, weight)
end

-- An `uncounted` choice is no pull until it is passed to `count`.
function Learner:choose(candidates, segment, now, uncounted)
  local own, overall = self.opened.all, nil
  if not own or segment > 0 or own[DECAY] > 0 then -- the usual case is spared the call
    own, overall = statistics_of(self, "all", segment, now)
  end
  local arm, chance = self.chooser.choose(own, overall, candidates, now)
  if uncounted then return arm, chance end
  if overall then pull(own, overall, arm, 1) else count_pull(own, arm, 1) end
  return arm, chance
end

-- Each chance is conditional on the slots above it.
function Learner:rank(candidates, count, segment, now)
  local chooser, evidence_of, both = self.chooser, self.evidence_of, {}
  local left, arms, probabilities, scores = {}, {}, {}, chooser.scores
  count = math.min(count, #candidates)
  for i = 1, #candidates do left[i] = candidates[i] end
  local bias = require("policies.shared.position_bias")
  local slots = bias.open(self.memory, count)
  local top, overall = statistics_of(self, "all", segment, now)
  local lower, lower_overall = statistics_of(self, "lower", segment, now)
  local own, evidence = top, evidence_of(top, overall, left, now)
  bias.combine(both, evidence, evidence_of(lower, lower_overall, left, now), left)
  self.policy.score(evidence, left, scores)
  for position = 1, count do
    if position == 2 then
      own, overall, evidence = lower, lower_overall, both
      self.policy.score(evidence, left, scores)
    end
    chooser.settle(evidence, left, own, top, position)
    local arm, chance, place = chooser.serve(left)
    table.remove(left, place)
    table.remove(scores, place)
    pull(own, overall, arm, bias.show(slots, both, arm, position))
    arms[position], probabilities[position] = arm, chance
  end
  if chooser.changed then chooser.changed() end
  return arms, probabilities
end

-- Counts a pull that was chosen elsewhere. `position` is 0 for a select, and from 1 in a ranking.
function Learner:count(arm, segment, position, now)
  local own, overall = statistics_of(self, "all", segment, now)
  local only, weight = { arm }, 1
  local on_top = self.evidence_of(own, overall, only, now)
  if position > 0 then
    local bias, both = require("policies.shared.position_bias"), {}
    local lower, lower_overall = statistics_of(self, "lower", segment, now)
    bias.combine(both, on_top, self.evidence_of(lower, lower_overall, only, now), only)
    weight = bias.show(bias.open(self.memory, position), both, arm, position)
    if position > 1 then own, overall = lower, lower_overall end
  end
  pull(own, overall, arm, weight)
  if self.chooser.changed then self.chooser.changed(arm) end
end

local function credit(self, statistics, arm, gain, earlier, decided_at)
  local weight = S.has_decayed(statistics)
    and require("policies.shared.decay").weight(statistics, decided_at) or 1
  count_reward(statistics, arm, gain, earlier, weight)
  if self.note_reward and gain ~= (earlier or 0) and arm <= (self.rules.listed or arm) then
    self.note_reward(statistics, arm, gain, earlier or 0, weight, decided_at)
  end
end

-- `reward` is the decision's total so far, and `previous` its total before, or nil.
function Learner:learn(arm, segment, position, decided_at, reward, now, previous)
  local own, overall = statistics_of(self, position > 1 and "lower" or "all", segment, now)
  local default = self.rules.default
  local gain, earlier = reward - default, previous and previous - default
  credit(self, own, arm, gain, earlier, decided_at)
  if overall then credit(self, overall, arm, gain, earlier, decided_at) end
  if self.chooser.changed then self.chooser.changed(arm) end
  if position > 0 and gain ~= (earlier or 0) then
    local bias = require("policies.shared.position_bias")
    bias.credit(bias.open(self.memory, position), position, gain - (earlier or 0))
  end
end

-- Each pulled arm's score, as a reward, under a policy that shows them.
function Learner:scores(candidates, now)
  local by_arm, all = {}, {}
  if not self.policy.shows_scores then return by_arm end
  local evidence = self.evidence_of(current(self, "all", now), nil, candidates, now)
  self.policy.score(evidence, candidates, all)
  for i, arm in ipairs(candidates) do
    if all[i] < math.huge then by_arm[arm] = self.rules.default + all[i] end
  end
  return by_arm
end

local function open(rules, memory, random)
  local policy = require("policies.shared.registry")(rules.policy.name)(rules, random, memory)
  -- With no feature that needs more, a policy reads the stored statistics as they are.
  local evidence_of, note_pull, note_reward = as_stored, nil, nil
  local borrows = rules.segments > 0 and not policy.never_borrows
  if borrows or policy.sees_pending or rules.sampled or rules.prior_pulls then
    evidence_of, note_pull, note_reward = require("policies.shared.evidence")(rules, memory, policy)
  end
  local chooser = require("policies.shared.chooser")(rules, policy, random, evidence_of)
  if policy.wear or rules.arms > S.MANY_ARMS then
    require("policies.shared.reuse")(chooser, rules, policy, evidence_of, note_pull)
  end
  return setmetatable({
    rules = rules, memory = memory, policy = policy, chooser = chooser, opened = {},
    evidence_of = evidence_of, note_reward = note_reward,
  }, Learner)
end

return { open = open }
