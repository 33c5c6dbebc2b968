-- The `contextual` policy until it has a model worth serving: `auto`, with a little at random.
-- Once there is one, workers choose (policies/contextual/), and the script only counts.
local auto = require("policies.auto")

return function(...)
  local policy = auto(...)
  policy.spread = 0.005 -- so that every arm has a chance, and its reward can be estimated
  return policy
end
