-- A run of `count` selects that name only their experiment. It stops short as serve.lua does.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local experiment, decide = require("store.lua.records.experiment"), require("serving.lua.decide")

return function(command)
  local config, learner, now = experiment.config, experiment.learner, head.now / 1000
  local candidates, arms, tickets = config.candidates, config.arms, {}
  for i = 1, command.count do
    local seat, probability = learner:choose(candidates, 0, now)
    tickets[i] = decide(command, arms[seat], probability, LAYOUT.POLICY, 0)
    if hash.effort > hash.MOST_EFFORT then break end
  end
  return "policy:" .. table.concat(tickets)
end
