-- The rules of a select that need stored data. serving/commands.py has those that come before.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local experiment, decide = require("store.lua.records.experiment"), require("serving.lua.decide")
local ticket = LAYOUT.TICKET.pack
local steps = {}

local function users() return require("store.lua.records.users") end

local function uncounted(arm) return ticket({ arm = arm, number = 0, nonce = 0 }) end

-- Whether the user keeps their arm. A holdout that has shrunk lets its users go.
local function sticks(command, user)
  local config = experiment.config
  if user.since + config.sticky <= head.now or (user.held and not command.held) then return end
  local seats, arms = command.eligible or config.candidates, config.arms
  for i = 1, #seats do
    if arms[seats[i]] == user.arm then return true end
  end
end

-- Counts a decision on the user's arm, which becomes the one that they hold.
local function decide_for(command, user, probability, pool)
  local answer, number = decide(command, user.arm, probability, pool, 0)
  users().link(user, number, command.user)
  user.number, user.diverted_at = number, 0
  users().put(user)
  return answer
end

local function again(command, user)
  local decision = log.read(user.number)
  if decision and decision.time >= experiment.horizon then
    users().shown(user, user.arm)
    return (user.held and "holdout:" or "sticky:") .. ticket(decision)
  end
  if user.held then return "holdout:" .. decide_for(command, user, 1, LAYOUT.HOLDOUT_RETURNING) end
  return "returning:" .. decide_for(command, user, 1, LAYOUT.RETURNING)
end

-- Answers with `command.arms` and counts nothing.
function steps.show(command)
  local user, answer = command.digest and users().get(command.digest), command.reason .. ":"
  if user then users().shown(user, command.arms[1]) end
  for i = 1, #command.arms do answer = answer .. uncounted(command.arms[i]) end
  return answer
end

function steps.select(command)
  local user = command.digest and users().get(command.digest)
  if user and sticks(command, user) then return again(command, user) end
  local arm, probability, pool, reason = command.control, 1, LAYOUT.HOLDOUT, "holdout:"
  if not command.held then
    local config, seat = experiment.config, nil
    seat, probability = experiment.learner.choose(command.eligible or config.candidates,
      command.segment or 0, head.now / 1000)
    arm, pool, reason = config.arms[seat], LAYOUT.POLICY, "policy:"
  elseif not arm then
    return steps.show(command) -- another arm stands in for the control
  end
  if not command.digest then return reason .. decide(command, arm, probability, pool, 0) end
  user = user or users().new(command.digest)
  user.since, user.arm, user.held = head.now, arm, command.held
  return reason .. decide_for(command, user, probability, pool)
end

function steps.preview(command)
  local user = command.digest and users().get(command.digest)
  return "preview:" .. uncounted(user and sticks(command, user) and user.arm or command.arms[1])
end

return steps
