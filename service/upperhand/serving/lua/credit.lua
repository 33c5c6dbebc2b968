-- Adds an outcome to a decision that has been found, or says why not.
--
-- A decision's total is the sum of its events, held to the range. Counts change by the difference
-- between its old total and its new one, so the order in which events come does not matter.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local counts, events = require("store.lua.records.counts"), require("store.lua.records.events")
local referred = require("store.lua.records.attachments").referred
local experiment = require("store.lua.records.experiment")
local max, min = math.max, math.min
local credit = table.new(0, 4)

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

local function restate(decision, metric, default, old, new)
  local config, number, position = experiment.config, decision.number, decision.position
  local in_catalog, was, is = config.catalog, old and old - default, new - default
  if in_catalog then
    require("store.lua.catalog.counts").credit(decision, metric, was, is, config.rules.half_life)
  else
    local first_slot = position > 1 and number - position + 1 or number
    counts.credit(decision, metric, was, is, first_slot, referred(LAYOUT.ELIGIBLE, first_slot) or 0)
  end
  head.outcomes = head.outcomes + 1
  if metric > 0 then return end
  head.rewards = head.rewards + 1
  log.set_reward(number, new)
  if in_catalog or decision.pool ~= LAYOUT.POLICY then return end
  if config.has_model then require("store.lua.records.revisions").rewarded(number, new) end
  local seat = experiment.seat_for_learning(decision.arm)
  experiment.learner:learn(seat, decision.segment, position, decision.time / 1000, new,
    head.now / 1000, old)
end

-- Whether the outcome happened within the decision's reward window.
local function in_window(decision, command)
  return decision.time >= experiment.window_start - (command.age or 0)
end

local function is_open(decision, command)
  return decision.time >= experiment.reporting_horizon and decision.period > head.folded
    and in_window(decision, command)
end
credit.is_open = is_open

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
  if not is_open(decision, command) then return credit.late(command, decision.arm, decision) end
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
  local before = held.sum
  local sum = (before or 0) + value
  local old, new = before and within(range, before), within(range, sum)
  -- A first reward with no event id, which is the usual case, is only in the log.
  if before or metric + id > 0 or sum ~= new then
    events.add(decision, held, metric, id, value)
    if sum ~= new or before ~= old then note_capping(decision, metric, range, before, sum) end
  end
  restate(decision, metric, range.default, old, new)
  return "counted"
end

return credit
