-- The rules of a select that need stored data. serving/commands.py has those that come before.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local experiment, decide = require("store.lua.records.experiment"), require("serving.lua.decide")
local ticket = LAYOUT.TICKET.pack
local steps = {}
local person, users -- loaded by the first call that has a user

local function find_user(command)
  if not command.digest then return end
  if not person then
    person, users = require("serving.lua.person"), require("store.lua.records.users")
  end
  return person.standing(command)
end

local function uncounted(arm) return ticket({ arm = arm, number = 0, nonce = 0 }) end

-- Whether the user keeps their arm. A holdout that has shrunk lets its users go.
local function sticks(command, user)
  if not user or not person.keeps_arm(user) or (user.held and not user.in_holdout) then return end
  local config = experiment.config
  local seats, arms = command.eligible or config.candidates, config.arms
  for i = 1, #seats do
    if arms[seats[i]] == user.arm then return true end
  end
end

-- The arm for someone who has none, and its probability. Nothing if the control cannot be shown.
local function choose(command, deferred)
  if command.held then return command.control, 1 end
  if command.chosen then
    local arm = command.chosen[1]
    if not deferred then
      experiment.learner:count(experiment.seat_of(arm), command.segment or 0, 0, head.now / 1000)
    end
    return arm, command.chances[1]
  end
  local config = experiment.config
  local seat, probability = experiment.learner:choose(command.eligible or config.candidates,
    command.segment or 0, head.now / 1000, deferred)
  return config.arms[seat], probability
end

local function give_arm(command, user, arm)
  user = user or users.new(command.digest)
  user.since, user.arm, user.held = head.now, arm, command.held
  return user
end

-- Counts a decision on the user's arm, which becomes the one that they hold.
local function decide_for(command, user, probability, pool)
  local answer, number = decide(command, user.arm, probability, pool, 0)
  users.link(user, number, command.user)
  user.number, user.diverted_at, user.deferred = number, 0, false
  users.put(user)
  return answer
end

local function first_decision(command, user, probability)
  if user.held then return "holdout:" .. decide_for(command, user, 1, LAYOUT.HOLDOUT) end
  return "policy:" .. decide_for(command, user, probability, LAYOUT.POLICY)
end

local function open_decision(user)
  local decision = not user.deferred and log.read(user.number)
  return decision and decision.time >= experiment.horizon and decision
end

local function again(command, user)
  if user.deferred then
    if not user.held then
      local seat = experiment.seat_of(user.arm)
      experiment.learner:count(seat, command.segment or 0, 0, head.now / 1000)
    end
    return first_decision(command, user, user.probability)
  end
  local decision = open_decision(user)
  if decision then
    users.shown(user, user.arm)
    return (user.held and "holdout:" or "sticky:") .. ticket(decision)
  end
  if user.held then return "holdout:" .. decide_for(command, user, 1, LAYOUT.HOLDOUT_RETURNING) end
  return "returning:" .. decide_for(command, user, 1, LAYOUT.RETURNING)
end

-- Answers with `command.arms` and counts nothing.
function steps.show(command)
  local user, answer = find_user(command), command.reason .. ":"
  if user then users.shown(user, command.arms[1]) end
  for i = 1, #command.arms do answer = answer .. uncounted(command.arms[i]) end
  return answer
end

function steps.select(command)
  local user = command.digest and find_user(command)
  if user and sticks(command, user) then return again(command, user) end
  local arm, probability = choose(command)
  if not arm then return steps.show(command) end -- another arm stands in for the control
  if command.digest then
    return first_decision(command, give_arm(command, user, arm), probability)
  end
  if command.held then return "holdout:" .. decide(command, arm, 1, LAYOUT.HOLDOUT, 0) end
  return "policy:" .. decide(command, arm, probability, LAYOUT.POLICY, 0)
end

-- Chooses and keeps an arm. The user's next select counts it.
function steps.defer(command)
  local user = find_user(command)
  if sticks(command, user) then
    local decision = open_decision(user)
    return "deferred:" .. (decision and ticket(decision) or uncounted(user.arm))
  end
  local arm, probability = choose(command, true)
  if not arm then return "deferred:" .. uncounted(command.arms[1]) end
  user = give_arm(command, user, arm)
  user.deferred, user.probability = true, probability or 0 / 0
  users.put(user)
  return "deferred:" .. uncounted(arm)
end

function steps.preview(command)
  local user = find_user(command)
  return "preview:" .. uncounted(sticks(command, user) and user.arm or command.arms[1])
end

return steps
