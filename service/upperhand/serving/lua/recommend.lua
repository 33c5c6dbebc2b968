-- Logs the items that a worker chose from a catalog, for a ranking or for a select.
local catalog, decide = require("store.lua.catalog.counts"), require("serving.lua.decide")

-- Nothing if an item has been freed since the worker chose it. The worker then chooses again.
return function(command)
  local chosen, tickets = command.chosen, {}
  for _, item in ipairs(chosen) do
    if not catalog.record(item) then return end
  end
  local pool, first = command.held and LAYOUT.HOLDOUT or LAYOUT.POLICY, nil
  for slot, item in ipairs(chosen) do
    local ticket, number =
      decide(command, item, command.chances[slot], pool, command.single and 0 or slot)
    tickets[slot], first = ticket, first or number
  end
  if command.digest then require("serving.lua.person").link(command, first, command.single) end
  return (command.held and "holdout:" or "policy:") .. table.concat(tickets)
end
