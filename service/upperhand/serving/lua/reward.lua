-- Finds the decision that an outcome belongs to. credit.lua then counts it.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local experiment, credit = require("store.lua.records.experiment"), require("serving.lua.credit")

local LOOK_BACK = 100 -- of one id's decisions, which bounds the work for one outcome
local found = {} -- reused, since a table for each reward would cost more than its counting

local function by_id(command)
  local number, arm = command.number or 0, command.arm
  local decision = log.read(number, found)
  if decision and decision.nonce == command.nonce and decision.arm == arm then
    return credit.add(command, decision)
  end
  if number < head.base then return "before_reset" end
  local forged = decision or number >= head.next or not arm or arm > experiment.config.arms_ever
  return forged and "unknown_decision" or credit.late(command, arm)
end

-- The newest of a user's kept decisions, from number `from` back, that `wanted` accepts.
local function newest(from, wanted)
  local users, number = require("store.lua.records.users"), from
  for _ = 1, LOOK_BACK do
    local decision = number and log.read(number)
    if not decision or wanted(decision) then return decision end
    number = users.previous(number)
  end
end

local function holds_event(command, decision)
  local events = require("store.lua.records.events")
  return events.read(decision, command.metric or 0, command.event).seen
end

-- An event is counted once for a person, though their decision or their id has changed since.
local function counted_elsewhere(command, records, decision)
  local users = require("store.lua.records.users")
  for _, user in ipairs(records) do
    local from = user.latest == decision.number and users.previous(user.latest) or user.latest
    local found_it = from and from ~= decision.number and newest(from, function(other)
      return other.number ~= decision.number and holds_event(command, other)
    end)
    if found_it then return true end
  end
end

local function by_user(command)
  local records, time = require("serving.lua.person").records(command), head.now - (command.age or 0)
  local function held_then(decision) return decision.position == 0 and decision.time <= time end
  local closed, expired, came_later
  for _, user in ipairs(records) do
    if user.number > 0 then
      if user.diverted_at > 0 and user.diverted_at <= time then return "ignored" end
      local decision = newest(user.number, held_then)
      if decision and credit.is_open(decision, command) then
        if command.event and counted_elsewhere(command, records, decision) then
          return "duplicate"
        end
        return credit.add(command, decision)
      end
      closed = closed or decision
      if user.number < head.first then expired = expired or user else came_later = true end
    end
  end
  if closed then return credit.late(command, closed.arm, closed) end
  if came_later then return "no_decision_then" end
  return expired and credit.late(command, expired.arm) or "unknown_user"
end

local function by_slot(command)
  local arm = command.arm or require("store.lua.catalog.rows").id_of(command.item)
  local records, time = require("serving.lua.person").records(command), head.now - (command.age or 0)
  local slot = require("serving.lua.slot")
  local decision = arm and slot(records, arm, function(each) return each.time <= time end)
  if not decision then return "unknown_slot" end
  -- The user may have been shown the arm again since the event was first reported.
  local function holds_it(other) return holds_event(command, other) end
  if command.event and slot(records, arm, holds_it) then return "duplicate" end
  return credit.add(command, decision)
end

return function(command)
  if command.nonce then return by_id(command) end
  return ((command.arm or command.item) and by_slot or by_user)(command)
end
