-- Adds an outcome to a decision that has been found, or says why not.
--
-- A decision's total is the sum of its events, held to the range. Counts change by the difference
-- between its old total and its new one, so the order in which events come does not matter.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local counts, events = require("store.lua.records.counts"), require("store.lua.records.events")
local attachments = require("store.lua.records.attachments")
local experiment = require("store.lua.records.experiment")
local max, min = math.max, math.min
local credit = {}

-- A lost reward is believed up to this many widths of the range. One wild value must not keep
-- the results in doubt for good.
local BELIEVED = 10

local function within(range, value)
  return value < range.min and range.min or value > range.max and range.max or value
end

local function believed(range, gain)
  local most = BELIEVED * (range.max - range.min)
  return max(-most, min(gain, most))
end

-- What the outcome would add to a total that is `sum` so far, or nil.
local function addition(range, sum, value)
  return within(range, (sum or 0) + value) - (sum and within(range, sum) or range.default)
end

local function lose(arm, ...)
  counts.lose(experiment.config.catalog and LAYOUT.ALL_ITEMS or arm, ...)
end

local function range_of(command) return command.range or experiment.config.rules end

-- Where the range is 0 to 1 the outcome is a conversion, and a second one is no loss.
local function note_capping(decision, metric, range, old, new)
  if range.min == 0 and range.max == 1 then return end
  local was, is = old and old - within(range, old) or 0, new - within(range, new)
  if was == is then return end
  lose(decision.arm, LAYOUT.CAPPED, metric, was ~= 0 and believed(range, was) or nil,
    is ~= 0 and believed(range, is) or nil)
end

local function restate(decision, metric, range, old, new)
  local config, number, position = experiment.config, decision.number, decision.position
  decision.first_slot = position > 1 and number - position + 1 or number
  decision.eligible = attachments.referred(LAYOUT.ELIGIBLE, decision.first_slot) or 0
  local counted = config.catalog and require("store.lua.catalog.counts") or counts
  counted.credit(decision, metric, old and old - range.default, new - range.default,
    config.rules.half_life)
  head.outcomes = head.outcomes + 1
  if metric > 0 then return end
  head.rewards = head.rewards + 1
  log.set_reward(number, new)
  if decision.pool ~= LAYOUT.POLICY or config.catalog then return end
  if config.has_model then require("store.lua.records.revisions").rewarded(number, new) end
  local seat = experiment.seat_for_learning(decision.arm)
  experiment.learner:learn(seat, decision.segment, position, decision.time / 1000, new,
    head.now / 1000, old)
end

-- Whether the outcome happened within the decision's reward window.
local function in_window(decision, command)
  return decision.time >= head.now - (command.age or 0) - experiment.config.window
end

function credit.is_open(decision, command)
  return in_window(decision, command) and decision.time >= experiment.reporting_horizon
    and decision.period > head.folded
end

-- `decision` is nil if it is no longer kept. /track reports every outcome of every user, so there
-- only one from inside the window is a loss.
function credit.late(command, arm, decision)
  local metric = command.metric or 0
  local held = decision and events.read(decision, metric, command.event or 0) or {}
  local expected = not command.tracked or decision and in_window(decision, command)
  if expected and not held.seen then
    lose(arm, LAYOUT.LATE, metric, nil, addition(range_of(command), held.sum, command.value))
  end
  return "late"
end

function credit.add(command, decision)
  if not credit.is_open(decision, command) then
    return credit.late(command, decision.arm, decision)
  end
  local range, value = range_of(command), command.value
  local metric, id = command.metric or 0, command.event or 0
  local held = events.read(decision, metric, id)
  if held.seen then
    local added = id == 0 and addition(range, held.sum, value) or 0
    if added ~= 0 then lose(decision.arm, LAYOUT.REPEATED, metric, nil, added) end
    return "duplicate"
  end
  if command.problem or held.full then
    lose(decision.arm, LAYOUT.OUT_OF_RANGE, metric, nil,
      believed(range, value - range.default))
    return command.problem and "refused" or "too_many_events"
  end
  local sum = (held.sum or 0) + value
  local old, new = held.sum and within(range, held.sum), within(range, sum)
  events.add(decision, held, metric, id, value, sum ~= new)
  if sum ~= new or held.sum ~= old then note_capping(decision, metric, range, held.sum, sum) end
  restate(decision, metric, range, old, new)
  return "counted"
end

return credit
