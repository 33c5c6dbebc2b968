-- Lets a segment borrow from the others: each arm's record elsewhere, rescaled to this segment's
-- own level of reward, joins its record here as extra pulls. How many depends on how much the
-- segments have been seen to disagree (a random-effects model).
local S = require("policies.shared.statistics")
local shape = require("policies.shared.reward_shape").shape
local WIDTH, PULLS, REWARDS, GAIN, SQUARES = S.WIDTH, S.PULLS, S.REWARDS, S.GAIN, S.SQUARES
local SHIFT, SHIFT_GIVEN = S.SHIFT, S.SHIFT_GIVEN
local TOTAL_PULLS, TOTAL_GAIN = S.TOTAL_PULLS, S.TOTAL_GAIN
local TOTAL_SIZE, TOTAL_SQUARES = S.TOTAL_SIZE, S.TOTAL_SQUARES
local DISAGREEMENT, DISAGREEMENT_WEIGHT = S.DISAGREEMENT, S.DISAGREEMENT_WEIGHT
local max, min = math.max, math.min

-- Until its own events say otherwise, a segment is taken to be like the rest. That belief is worth
-- this many events: enough to start well, and soon outweighed.
local PRIOR_EVENTS = 3
local BORROWED_PER_PULL = 3 -- caps borrowing by the pulls made here: no segment is overruled for good
local WIDEST_RATIO = 50 -- between levels, so that a segment that never pays still has exposure
local NO_PULLS = 1e-6 -- what rounding may leave of a difference of two equal counts

-- The segment's mean gain over the overall one.
local function level(own, overall)
  local gain, pulls = overall[TOTAL_GAIN], overall[TOTAL_PULLS]
  if gain == 0 or not S.has_gains(overall) then return 1 end
  local prior = PRIOR_EVENTS * overall[TOTAL_SQUARES] / (gain * gain)
  local ratio = (own[TOTAL_GAIN] / gain + prior) / (own[TOTAL_PULLS] / pulls + prior)
  return min(max(ratio, 1 / WIDEST_RATIO), WIDEST_RATIO)
end

-- Counts a segment's pull overall, where a pull in a rich segment must count for more.
local function count_overall(own, overall, arm, weight)
  local at, shift = arm * WIDTH, weight * (level(own, overall) - 1)
  overall[at + SHIFT] = overall[at + SHIFT] + shift
  own[at + SHIFT_GIVEN] = own[at + SHIFT_GIVEN] + shift
  S.count_pull(overall, arm, weight)
end

-- The overall header holds the sum of every segment's latest measure of how far it differs.
local function record_disagreement(own, overall, disagreement, weight)
  overall[DISAGREEMENT] = overall[DISAGREEMENT] + disagreement - own[DISAGREEMENT]
  overall[DISAGREEMENT_WEIGHT] = overall[DISAGREEMENT_WEIGHT] + weight - own[DISAGREEMENT_WEIGHT]
  own[DISAGREEMENT], own[DISAGREEMENT_WEIGHT] = disagreement, weight
  own.dirty[2], overall.dirty[2] = true, true
end

-- Fills `others` with the counts of all other segments, their pulls weighted by their levels.
local function subtract(others, own, overall, candidates, rules)
  for i = 1, #candidates do
    local at = candidates[i] * WIDTH
    local pulls = overall[at + PULLS] - own[at + PULLS]
    for cell = at + REWARDS, at + SQUARES do
      others[cell] = pulls > NO_PULLS and overall[cell] - own[cell] or 0
    end
    local shift = rules.sampled and 0 or overall[at + SHIFT] - own[at + SHIFT_GIVEN]
    others[at + PULLS] = pulls > NO_PULLS and max(pulls + shift, pulls / WIDEST_RATIO) or 0
  end
end

-- Adds to `view`, a segment's evidence, what it borrows from `others`, the rest's evidence.
local function borrow(view, others, own, overall, candidates, rules)
  if not S.has_gains(others) then return end
  local ratio = rules.sampled and level(view, others) or level(own, overall)
  local own_pulls = view[TOTAL_PULLS]
  local lent = min(1, PRIOR_EVENTS * others[TOTAL_SQUARES] / others[TOTAL_SIZE] ^ 2)
  view[TOTAL_PULLS] = own_pulls + others[TOTAL_PULLS] * lent
  for cell = TOTAL_GAIN, TOTAL_SQUARES do view[cell] = view[cell] + others[cell] * lent end
  local _, range, p, dispersion, span = shape(view, rules)
  local variance, prior_pulls = dispersion * p * (1 - p) * range * range, PRIOR_EVENTS * span
  -- The variance of an arm's true mean between segments, in units of one pull's variance.
  local between = max(0, overall[DISAGREEMENT] + 1 / PRIOR_EVENTS)
    / (max(0, overall[DISAGREEMENT_WEIGHT]) + 1) / span
  local disagreement, total_weight, total_pulls = 0, 0, 0
  for i = 1, #candidates do
    local at = candidates[i] * WIDTH
    local n, elsewhere = view[at + PULLS], others[at + PULLS] / ratio
    if elsewhere > NO_PULLS then
      local mean = others[at + GAIN] / elsewhere
      if n > NO_PULLS then
        local paired = n * elsewhere / (n + elsewhere)
        local weight = (paired / (paired + prior_pulls)) ^ 2
        local beyond_chance = (view[at + GAIN] / n - mean) ^ 2 / variance - 1 / paired
        disagreement = disagreement + weight * span * beyond_chance
        total_weight = total_weight + weight
      end
      local borrowed = 1 / (1 / elsewhere + between + 1 / (prior_pulls + BORROWED_PER_PULL * n))
      view[at + PULLS], view[at + GAIN] = n + borrowed, view[at + GAIN] + borrowed * mean
      view[at + SQUARES] = view[at + SQUARES] + borrowed * others[at + SQUARES] / elsewhere
    end
    total_pulls = total_pulls + view[at + PULLS]
  end
  local grown = max(total_pulls, own_pulls, NO_PULLS) / view[TOTAL_PULLS]
  view[TOTAL_PULLS] = view[TOTAL_PULLS] * grown
  for cell = TOTAL_GAIN, TOTAL_SQUARES do view[cell] = view[cell] * grown end
  -- Capped, so that one odd segment does not stop all the others from borrowing.
  record_disagreement(own, overall, min(disagreement, total_weight * PRIOR_EVENTS), total_weight)
end

return { subtract = subtract, borrow = borrow, count_overall = count_overall }
