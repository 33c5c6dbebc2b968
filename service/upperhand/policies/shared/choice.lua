-- From scores to one arm, and the exact probability with which it was chosen.
-- A place is an index into the candidates; scores and chances are listed by place.
local S = require("policies.shared.statistics")
local WIDTH, LAST_PULL = S.WIDTH, S.LAST_PULL

-- The place of the highest score. A tie goes to the first arm, or with `statistics` to the arm
-- whose last pull is oldest.
local function highest(scores, candidates, statistics)
  local best, top, oldest = 1, scores[1], nil
  for i = 2, #candidates do
    local score = scores[i]
    if score >= top then
      if score > top then
        best, top, oldest = i, score, nil
      elseif statistics then
        local last = statistics[candidates[i] * WIDTH + LAST_PULL]
        oldest = oldest or statistics[candidates[best] * WIDTH + LAST_PULL]
        if last < oldest then best, oldest = i, last end
      end
    end
  end
  return best
end

-- Gives equal chances to the places that score `least` or more. False if only one does.
local function tie(scores, size, least, chances)
  local tied = 0
  for i = 1, size do
    if scores[i] >= least then tied = tied + 1 end
  end
  if tied < 2 then return false end
  local chance = 1 / tied
  for i = 1, size do
    if scores[i] >= least then chances[i] = chance else chances[i] = 0 end
  end
  return true
end

-- The place at which the running sum of `chances` passes `uniform`, a number from 0 to 1.
local function draw(chances, size, uniform)
  local place
  for i = 1, size do
    local chance = chances[i]
    if chance > 0 then
      place, uniform = i, uniform - chance
      if uniform < 0 then break end
    end
  end
  return place
end

return { highest = highest, tie = tie, draw = draw }
