-- The half-life. Evidence decays in steps, so few calls rewrite every row, and a late reward is
-- decayed exactly as far as its pull has been.
--
-- The header holds two schedules, the present one and the one before the half-life last changed.
local S = require("policies.shared.statistics")
local WIDTH, PRESENT, EARLIER = S.WIDTH, S.DECAY, S.EARLIER_DECAY
local HALF_LIFE, START, STEPS_TAKEN = 0, 1, 2 -- the cells of a schedule
local TOTALS = { S.TOTAL_PULLS, S.TOTAL_GAIN, S.TOTAL_SIZE, S.TOTAL_SQUARES }
local COLUMNS = { S.PULLS, S.REWARDS, S.GAIN, S.SQUARES, S.SHIFT, S.SHIFT_GIVEN }
local STEPS = 16 -- in a half-life: no weight is then more than 5% from a smooth decay's
local FORGOTTEN = 1e-9 -- pulls; below this an arm is unpulled again, long before a division fails

local function steps_by(statistics, schedule, time)
  local half_life = statistics[schedule + HALF_LIFE]
  if half_life == 0 then return 0 end
  return math.max(0, math.floor((time - statistics[schedule + START]) / half_life * STEPS))
end

local function scale(statistics, at, columns, factor)
  if statistics[at + columns[1]] * factor < FORGOTTEN then factor = 0 end
  for i = 1, #columns do statistics[at + columns[i]] = statistics[at + columns[i]] * factor end
end

local function advance(statistics, arms, time)
  local steps, taken = steps_by(statistics, PRESENT, time), statistics[PRESENT + STEPS_TAKEN]
  if steps <= taken then return end
  local factor = 2 ^ ((taken - steps) / STEPS)
  statistics[PRESENT + STEPS_TAKEN] = steps
  scale(statistics, 0, TOTALS, factor)
  for arm = 1, arms do scale(statistics, arm * WIDTH, COLUMNS, factor) end
  for row = 1, arms + S.HEADER_ROWS do statistics.dirty[row] = true end
end

-- Brings the statistics up to `now`. A segment's schedule changes when the `overall` one did.
local function apply(statistics, rules, now, overall)
  local since = overall and overall[PRESENT + START] or now
  if statistics[PRESENT + HALF_LIFE] ~= rules.half_life then
    advance(statistics, rules.arms, since)
    for cell = HALF_LIFE, STEPS_TAKEN do statistics[EARLIER + cell] = statistics[PRESENT + cell] end
    statistics[PRESENT + HALF_LIFE], statistics[PRESENT + START] = rules.half_life, since
    statistics[PRESENT + STEPS_TAKEN] = 0
    statistics.dirty[1], statistics.dirty[2] = true, true
  end
  advance(statistics, rules.arms, now)
end

-- What is left of a pull that was counted at `time`.
local function weight(statistics, time)
  local steps = 0
  for schedule = PRESENT, EARLIER, EARLIER - PRESENT do
    local since = statistics[schedule + STEPS_TAKEN] - steps_by(statistics, schedule, time)
    steps = steps + math.max(0, since)
  end
  local left = 2 ^ (-steps / STEPS)
  return left < FORGOTTEN and 0 or left
end

-- Applies the decay that an arm missed while it was left out. `header` is as it was then.
local function catch_up(statistics, arm, header)
  local steps = 0
  for schedule = PRESENT, EARLIER, EARLIER - PRESENT do
    steps = steps + statistics[schedule + STEPS_TAKEN]
    if statistics[schedule + START] == header[PRESENT + START] then
      steps = steps - header[PRESENT + STEPS_TAKEN]
      break
    end
  end
  scale(statistics, arm * WIDTH, COLUMNS, 2 ^ (-steps / STEPS))
  statistics.dirty[arm + S.HEADER_ROWS] = true
end

return { apply = apply, weight = weight, catch_up = catch_up }
