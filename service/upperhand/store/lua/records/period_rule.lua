-- When a period is full, and how it is sliced. This touches no store, so simulations share it.
local SMALLEST = 500 -- decisions: fewer would leave rare rewards too thin to compare
local FOR_EACH_ARM = 20 -- so that most arms meet in most periods
local GROWTH = 100 -- a period may hold this part of all decisions, which keeps periods few
local MOST_CELLS = 50000 -- bounds the memory that folding one period takes
local SLICES, SMALLEST_SLICE, SLICE_FOR_EACH_ARM, LAST_SLICE = 16, 32, 16, 255
local max, rule = math.max, table.new(0, 4)

-- The most decisions that a period takes, if it opens after `decisions`.
function rule.capacity(decisions, arms)
  return max(SMALLEST, FOR_EACH_ARM * arms, math.ceil(decisions / (GROWTH - 1)))
end

-- The period has `size` decisions in `cells` cells; there are `decisions` in all, and `arms`.
function rule.is_full(size, cells, decisions, arms)
  return size >= rule.capacity(decisions - size, arms) or cells >= MOST_CELLS
end

-- The decisions in each slice of a period that opens after `decisions`.
function rule.slice_size(decisions, arms, segments)
  local for_arms = SLICE_FOR_EACH_ARM * arms * max(segments, 1)
  return math.ceil(max(SMALLEST_SLICE, for_arms, decisions / GROWTH / SLICES))
end

-- The slice of the decision that comes after `size` others in its period.
function rule.slice(size, slice_size)
  local slice = (size - size % slice_size) / slice_size
  return slice < LAST_SLICE and slice or LAST_SLICE
end

return rule
