-- Each policy's file, by the name that a definition gives. Only the one in use is loaded.
return function(name)
  return name == "ucb1" and require("policies.ucb1")
    or name == "auto" and require("policies.auto")
    or name == "contextual" and require("policies.contextual")
    or name == "epsilon_greedy" and require("policies.epsilon_greedy")
    or name == "split" and require("policies.split")
    or name == "thompson" and require("policies.thompson")
    or name == "top_two" and require("policies.top_two")
    or name == "uniform" and require("policies.uniform")
end
