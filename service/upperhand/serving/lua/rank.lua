-- A ranking: one decision for each slot.
local head = require("store.lua.records.head")
local experiment, decide = require("store.lua.records.experiment"), require("serving.lua.decide")

-- By slot, the arms and their chances.
local function choose(command)
  if command.held then return command.arms end
  local config, learner = experiment.config, experiment.learner
  local segment, now = command.segment or 0, head.now / 1000
  if command.chosen then
    for position, arm in ipairs(command.chosen) do
      learner:count(experiment.seat_of(arm), segment, position, now)
    end
    return command.chosen, command.chances
  end
  local arms, chances = learner:rank(command.eligible or config.candidates, command.count,
    segment, now)
  for position, seat in ipairs(arms) do arms[position] = config.arms[seat] end
  return arms, chances
end

return function(command)
  local tickets, arms, chances = {}, choose(command)
  local pool, first = command.held and LAYOUT.HOLDOUT or LAYOUT.POLICY, head.next
  for position, arm in ipairs(arms) do
    tickets[position] = decide(command, arm, command.held and 1 or chances[position], pool, position)
  end
  if command.digest then require("serving.lua.person").link(command, first) end
  return (command.held and "holdout:" or "policy:") .. table.concat(tickets)
end
