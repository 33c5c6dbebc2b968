-- The experiment that is being served: its `config` (store/compiled.py), and its `learner`.
--
-- Records name an arm by its id, which it keeps for life. The learner names it by its seat, its
-- place among the listed arms: `config.arms[seat]` is the id.
local head, memory = require("store.lua.records.head"), require("store.lua.records.memory")
local learners = require("policies.learner")
local S = require("policies.shared.statistics")
local experiment = table.new(0, 16)
local max, seats = math.max, nil

-- Scoring an arm is half a row of `hash.effort`, and so is drawing its score at random.
local function count_scorings(policy)
  local hash, score = require("store.lua.records.hash"), policy.score
  function policy.score(evidence, candidates, scores)
    local rows = evidence and policy.random_scores and 1 or 0.5
    hash.effort = hash.effort + rows * #candidates
    return score(evidence, candidates, scores)
  end
end

local function open_learner(config, seating)
  memory.seat(config.arms, seating)
  experiment.learner = learners.open(config.rules, memory.open, math.random)
  if config.listed > S.MANY_ARMS then count_scorings(experiment.learner.policy) end
end

local function counting_to(count)
  local numbers = table.new(4, 0)
  for i = 1, count do numbers[i] = i end
  return numbers
end

function experiment.open(config)
  config.listed, config.rules.listed = config.rules.arms, config.rules.arms
  if not (config.arms and config.candidates) then
    local every_seat = counting_to(config.listed)
    config.arms, config.candidates = config.arms or every_seat, config.candidates or every_seat
  end
  experiment.config, seats = config, nil
  -- Decisions made before the horizon are past their reward window, and then past its grace.
  local start = head.now - config.window
  experiment.window_start, experiment.horizon = start, max(config.closed_before, start)
  experiment.reporting_horizon = max(config.closed_before, start - (config.grace or 0))
  if not config.catalog then open_learner(config, config.seating) end
end

-- Nothing for an arm that is left out.
function experiment.seat_of(arm)
  local arms = experiment.config.arms
  if arms[arm] == arm then return arm end
  if not seats then
    seats = {}
    for seat = 1, #arms do seats[arms[seat]] = seat end
  end
  return seats[arm]
end

-- An arm that is left out still learns from late rewards, in a spare seat for this call.
function experiment.seat_for_learning(arm)
  local seat, config = experiment.seat_of(arm), experiment.config
  if seat then return seat end
  if config.arms == config.candidates then config.arms = counting_to(config.listed) end
  seat = config.rules.arms + 1
  config.arms[seat], config.rules.arms, seats[arm] = arm, seat, seat
  open_learner(config, math.random(2 ^ 31 - 1))
  return seat
end

return experiment
