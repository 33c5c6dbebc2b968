-- A ranking: one decision for each slot.
local head = require("store.lua.records.head")
local experiment, decide = require("store.lua.records.experiment"), require("serving.lua.decide")

return function(command)
  local config, tickets = experiment.config, {}
  local seats, chances = experiment.learner.rank(command.eligible or config.candidates,
    command.count, command.segment or 0, head.now / 1000)
  for position, seat in ipairs(seats) do
    local arm = config.arms[seat]
    tickets[position] = decide(command, arm, chances[position], LAYOUT.POLICY, position)
  end
  return "policy:" .. table.concat(tickets)
end
