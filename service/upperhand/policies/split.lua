-- A fixed split: each eligible arm is served in proportion to its weight.
-- If all of them weigh nothing, they are served evenly.
return function(rules)
  local weights = rules.weights

  local function score(_, candidates, scores)
    for i = 1, #candidates do scores[i] = weights[candidates[i]] or 0 end
  end

  local function weigh(_, candidates, scores, _, chances)
    local size, total = #candidates, 0
    for i = 1, size do total = total + scores[i] end
    for i = 1, size do chances[i] = total > 0 and scores[i] / total or 1 / size end
    return true
  end

  return { score = score, weigh = weigh, never_borrows = true }
end
