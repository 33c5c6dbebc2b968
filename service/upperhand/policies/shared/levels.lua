-- How much a pull in each block of traffic has paid so far, relative to the other blocks.
--
--   paid[arm, block] is about pulls[arm, block] * quality[arm] * level[block]
--
-- A block whose rewards are still on their way has a level near zero, and a sale has a high one.
-- Levels follow a random walk that is stiff unless the data show a change, so steady traffic is
-- pooled as if there were no blocks.
local abs, max, min = math.abs, math.max, math.min

local STEADY_DRIFT = 0.0005 -- the variance of a level's change while traffic grows e-fold

-- Squared z-scores beyond which a step is taken to be real. A fall needs more: a leader that was
-- lucky looks like one, and would be let off.
local RISE = 7 -- between all blocks before a point and all after it
local MANY_EVENTS = 300 -- past these RISE falls towards 0, as a false rise then costs little
local NEIGHBOURS_RISE = 7 -- stricter, since each pair of neighbours is a fresh test
local FALL = 10
local SCATTER = 3 -- standard deviations of the chi-squared statistic over all blocks

local CONVERGED, MOST_ROUNDS = 0.005, 8
local MOST_WORK = 60000 -- cells read in one fit, which keeps 1,000 arms to a few milliseconds

-- The squared step between two levels, less what chance explains. Each gets one event of prior.
local function real_step(seen_a, expected_a, seen_b, expected_b, threshold)
  local step = (seen_a + 1) / (expected_a + 1) - (seen_b + 1) / (expected_b + 1)
  if step > 0 then threshold = FALL end
  return max(0, step * step - threshold * (1 / (expected_a + 1) + 1 / (expected_b + 1)))
end

-- The variance of the levels, less what chance explains. It finds swings that no one step shows.
local function real_scatter(seen, expected)
  local squares, by_chance, information = 0, 0, 1
  for b = 1, #seen do
    local share = expected[b] / (expected[b] + 1)
    squares = squares + (seen[b] - expected[b]) ^ 2 / (expected[b] + 1)
    by_chance, information = by_chance + share, information + share * expected[b]
  end
  return max(0, squares - by_chance - SCATTER * math.sqrt(2 * by_chance + 2)) / information
end

-- Fills `levels` from the events seen in each block and those expected at a level of 1, which have
-- the same total. This is a Kalman smoother, written with weights in events.
local function smooth(levels, seen, expected, total, weights, links)
  local seen_before, expected_before = seen[1], expected[1]
  local sum, weight, scatter = seen[1], expected[1], real_scatter(seen, expected)
  local rise = RISE / (1 + (total / MANY_EVENTS) ^ 2)
  levels[1], weights[1] = sum, weight
  for b = 2, #seen do
    local sides = real_step(
      seen_before, expected_before, total - seen_before, total - expected_before, rise
    )
    local neighbours =
      real_step(seen[b - 1], expected[b - 1], seen[b], expected[b], NEIGHBOURS_RISE)
    seen_before, expected_before = seen_before + seen[b], expected_before + expected[b]
    local drift = STEADY_DRIFT * (expected[b - 1] + expected[b] + 1e-6) / (2 * expected_before + 1)
    links[b] = 1 / (drift + max(sides, neighbours, scatter))
    local carried = links[b] / (links[b] + weight)
    sum, weight = sum * carried + seen[b], weight * carried + expected[b]
    levels[b], weights[b] = sum, weight
  end
  levels[#seen] = sum / weight
  for b = #seen - 1, 1, -1 do
    levels[b] = (levels[b] + links[b + 1] * levels[b + 1]) / (weights[b] + links[b + 1])
  end
end

-- Improves `levels` in place, until the typical event is at a level of 1.
--
--   pulls       pulls[(arm - 1) * stride + block]
--   arm_sizes   each arm's sum of absolute gains; block_sizes likewise
--   event       the size of the gain that is one event's worth of evidence
return function(levels, pulls, stride, arm_sizes, block_sizes, event)
  local arms, blocks = #arm_sizes, #block_sizes
  local seen, expected, exposures, before, weights, links, total = {}, {}, {}, {}, {}, {}, 0
  for b = 1, blocks do
    seen[b] = block_sizes[b] / event
    total = total + seen[b]
  end
  for _ = 1, min(MOST_ROUNDS, max(2, MOST_WORK / (2 * arms * blocks))) do
    local exposed = 0
    for arm = 1, arms do
      local at, exposure = (arm - 1) * stride, 0
      for b = 1, blocks do exposure = exposure + pulls[at + b] * levels[b] end
      exposures[arm], exposed = exposure, exposed + exposure
    end
    if not (exposed > 0 and total > 0) then
      for b = 1, blocks do levels[b] = 1 end
      return
    end
    for b = 1, blocks do expected[b], before[b] = 0, levels[b] end
    for arm = 1, arms do
      local at = (arm - 1) * stride
      local quality = (arm_sizes[arm] / event + 1) / (exposures[arm] * total / exposed + 1)
      for b = 1, blocks do expected[b] = expected[b] + pulls[at + b] * quality end
    end
    local sum = 0
    for b = 1, blocks do sum = sum + expected[b] end
    for b = 1, blocks do expected[b] = expected[b] * total / sum end
    smooth(levels, seen, expected, total, weights, links)
    local typical, moved = 0, 0
    for b = 1, blocks do typical = typical + levels[b] * seen[b] / total end
    for b = 1, blocks do
      levels[b] = levels[b] / typical
      moved = moved + abs(levels[b] - before[b]) * seen[b] / total
    end
    if moved < CONVERGED then return end
  end
end
