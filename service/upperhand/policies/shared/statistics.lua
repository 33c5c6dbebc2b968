-- What a policy knows: two header rows, then one row an arm, in one flat array.
-- Arm a's column c is at a * WIDTH + c.
--
-- A reward's gain is how far it lies above the default, so a decision without one gains nothing.
-- Sums of gains also keep their precision in a range that lies far from zero.
local WIDTH, HEADER_ROWS = 7, 2
local TOTAL_PULLS, CLOCK, TOTAL_GAIN, TOTAL_SIZE, TOTAL_SQUARES = 1, 2, 3, 4, 5
local PULLS, REWARDS, GAIN, SQUARES, LAST_PULL = 8, 9, 10, 11, 12
local DECAY, EARLIER_DECAY = 7, 10

local function count_pull(statistics, arm, weight)
  local at, clock, dirty = arm * WIDTH, statistics[CLOCK] + 1, statistics.dirty
  statistics[TOTAL_PULLS], statistics[CLOCK] = statistics[TOTAL_PULLS] + weight, clock
  statistics[at + PULLS], statistics[at + LAST_PULL] = statistics[at + PULLS] + weight, clock
  dirty[1], dirty[arm + HEADER_ROWS] = true, true
end

-- A decision's gain is now `gain`. It was `earlier`, which is nil at its first reward.
local function count_reward(statistics, arm, gain, earlier, weight)
  local at, dirty = arm * WIDTH, statistics.dirty
  if not earlier then
    statistics[at + REWARDS], earlier = statistics[at + REWARDS] + weight, 0
  end
  local change, squares = weight * (gain - earlier), weight * (gain * gain - earlier * earlier)
  local growth = (gain < 0 and -gain or gain) - (earlier < 0 and -earlier or earlier)
  statistics[at + GAIN] = statistics[at + GAIN] + change
  statistics[at + SQUARES] = statistics[at + SQUARES] + squares
  statistics[TOTAL_GAIN] = statistics[TOTAL_GAIN] + change
  statistics[TOTAL_SIZE] = statistics[TOTAL_SIZE] + weight * growth
  statistics[TOTAL_SQUARES] = statistics[TOTAL_SQUARES] + squares
  dirty[1], dirty[arm + HEADER_ROWS] = true, true
end

-- Whether any decision has gained or lost anything.
local function has_gains(statistics)
  return statistics[TOTAL_SQUARES] > 0 and statistics[TOTAL_SIZE] > 0
    and statistics[TOTAL_PULLS] > 0
end

-- Whether a half-life applies, or ever did.
local function has_decayed(statistics)
  return statistics[DECAY] > 0 or statistics[EARLIER_DECAY] > 0
end

return {
  WIDTH = WIDTH,
  HEADER_ROWS = HEADER_ROWS,
  MANY_ARMS = 100, -- past this, scoring them is most of a select's work
  count_pull = count_pull,
  count_reward = count_reward,
  has_gains = has_gains,
  has_decayed = has_decayed,

  -- The header.
  TOTAL_PULLS = TOTAL_PULLS,
  CLOCK = CLOCK, -- a count of pulls that never decays
  TOTAL_GAIN = TOTAL_GAIN,
  TOTAL_SIZE = TOTAL_SIZE, -- the sum of the gains' absolute values
  TOTAL_SQUARES = TOTAL_SQUARES,
  TOTAL_PENDING = CLOCK, -- takes that cell in a view; see evidence.lua
  HAS_LATE_ARMS = 6, -- for late_arms.lua
  DECAY = DECAY, -- three cells, for decay.lua
  DECAY_STEPS = DECAY + 2,
  EARLIER_DECAY = EARLIER_DECAY, -- three more
  DISAGREEMENT = 13, -- for segments.lua
  DISAGREEMENT_WEIGHT = 14,

  -- An arm's row.
  PULLS = PULLS,
  REWARDS = REWARDS,
  GAIN = GAIN,
  SQUARES = SQUARES,
  LAST_PULL = LAST_PULL, -- the clock at that pull
  PENDING = LAST_PULL, -- takes that column in a view; see evidence.lua
  SHIFT = 13, -- add to PULLS, so that a pull in a richer segment counts for more
  SHIFT_GIVEN = 14, -- in a segment's statistics: what it has added to the overall SHIFT
}
