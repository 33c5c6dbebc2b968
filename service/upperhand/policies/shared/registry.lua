-- Each policy's file, by the name that a definition gives. Only the one in use is loaded.
return {
  auto = function() return require("policies.auto") end,
  contextual = function() return require("policies.contextual") end,
  epsilon_greedy = function() return require("policies.epsilon_greedy") end,
  split = function() return require("policies.split") end,
  thompson = function() return require("policies.thompson") end,
  top_two = function() return require("policies.top_two") end,
  ucb1 = function() return require("policies.ucb1") end,
  uniform = function() return require("policies.uniform") end,
}
