-- Holds a late arm to an even share of traffic, at random, while its mean is not ahead.
-- An index policy would otherwise serve it to everyone until its bonus had shrunk to the others'.
--
-- An arm is late if it turns up in a running experiment: it is new, or back after a long absence.
-- It stays late until it has both caught up and taken the lead.
local S = require("policies.shared.statistics")
local choice = require("policies.shared.choice")
local WIDTH, PULLS, GAIN, HAS_LATE_ARMS = S.WIDTH, S.PULLS, S.GAIN, S.HAS_LATE_ARMS
local huge = math.huge

-- The place of the highest mean, and whether no other arm shares it.
local function leader(evidence, candidates)
  local best, top, alone = 1, -huge, false
  for i = 1, #candidates do
    local at = candidates[i] * WIDTH
    local mean = evidence[at + PULLS] > 0 and evidence[at + GAIN] / evidence[at + PULLS] or -huge
    if mean > top then
      best, top, alone = i, mean, true
    elseif mean == top then
      alone = false
    end
  end
  return best, alone
end

-- `absent(statistics, arm)` says whether an arm has long gone without a pull.
-- `effect(evidence, arm)` is how far one pull moves its score, and ties begin below `small`.
return function(rules, memory, absent, effect, small)
  local established = {} -- the scores, without those of the arms that are held back

  local function marks_of(stored) return memory("late:" .. stored.name, 1, rules.arms, 0) end

  local function mark(stored, arm, value)
    local marks, any = marks_of(stored), 0
    marks[arm], marks.dirty[arm] = value, true
    for each = 1, rules.arms do any = math.max(any, marks[each]) end
    stored[HAS_LATE_ARMS], stored.dirty[1] = any, true
  end

  -- An arm that is retried in the ordinary way has only just overtaken the leader.
  local function mark_arrivals(stored, evidence, candidates, scores, ahead)
    local marks = marks_of(stored)
    for i = 1, #candidates do
      local arm = candidates[i]
      if marks[arm] == 0 and absent(stored, arm) then
        if scores[i] == huge or scores[i] - 2 * effect(evidence, arm) > scores[ahead] then
          marks[arm], marks.dirty[arm] = 1, true
          stored[HAS_LATE_ARMS], stored.dirty[1] = 1, true
        end
      end
    end
  end

  -- Fills `chances` and returns true, or returns false if no arm needs holding back.
  return function(evidence, candidates, scores, chances, stored, position)
    local size, marks = #candidates, marks_of(stored)
    local ahead, alone = leader(evidence, candidates)
    if position <= 1 then mark_arrivals(stored, evidence, candidates, scores, ahead) end
    for i = 1, size do
      local held = marks[candidates[i]] > 0 and not (alone and i == ahead)
      established[i] = held and -huge or scores[i]
    end
    local best = choice.highest(established, candidates, stored)
    if position <= 1 and alone and best ~= ahead and marks[candidates[ahead]] > 0 then
      mark(stored, candidates[ahead], 0)
    end
    local width = established[best] > -huge and effect(evidence, candidates[best])
    width = width and width < small and width
    local least, due = established[best] - (width or 0), 0
    for i = 1, size do
      if established[i] == -huge and scores[i] >= least then due = due + 1 end
    end
    if due == 0 then return false end
    if not (width and choice.tie(established, size, least, chances)) then
      for i = 1, size do chances[i] = i == best and 1 or 0 end
    end
    local even = 1 / (candidates.out_of or size)
    for i = 1, size do
      local capped = established[i] == -huge and scores[i] >= least
      chances[i] = capped and even or chances[i] * (1 - due * even)
    end
    return true
  end
end
