-- The rules of a reward that need stored data. serving/commands.py has those that come before.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local counts, experiment = require("store.lua.records.counts"), require("store.lua.records.experiment")
local attachments = require("store.lua.records.attachments")

local function credit(decision, reward)
  local default, position = experiment.config.rules.default, decision.position
  local first_slot = decision.number - math.max(position - 1, 0)
  decision.reward, decision.eligible = reward, attachments.referred(LAYOUT.ELIGIBLE, first_slot) or 0
  log.write(decision)
  head.outcomes = head.outcomes + 1
  counts.credit(decision, 0, nil, reward - default)
  if decision.pool ~= LAYOUT.POLICY then return end
  local seat = experiment.seat_for_learning(decision.arm)
  experiment.learner.learn(seat, decision.segment, position, decision.time / 1000, reward,
    head.now / 1000)
end

return function(command)
  local user = command.digest and require("store.lua.records.users").get(command.digest)
  local named, config = user or command, experiment.config
  if not named.number then return "unknown_user" end
  if named.number < head.base then return "before_reset" end
  if user and user.diverted_at > 0 then return "ignored" end
  local decision = log.read(named.number)
  local forged = named.number >= head.next or not named.arm or named.arm > config.arms_ever
    or decision and not user and (decision.nonce ~= command.nonce or decision.arm ~= command.arm)
  if forged then return "unknown_decision" end
  if command.age and decision and decision.time > head.now - command.age then return "ignored" end
  local rewarded = decision and decision.reward == decision.reward -- NaN until then
  local rules = config.rules
  local gain = command.reward - rules.default
  if not decision or decision.time < experiment.horizon or decision.period <= head.folded then
    if not rewarded then counts.lose(named.arm, LAYOUT.LATE, 0, nil, gain) end
    return "late"
  end
  if rewarded then return "duplicate" end
  if command.reward < rules.min or command.reward > rules.max then
    counts.lose(decision.arm, LAYOUT.OUT_OF_RANGE, 0, nil, gain)
    return "refused"
  end
  credit(decision, command.reward)
  return "counted"
end
