-- Ranking below the top slot. Lower slots are seen less, so a pull there counts as a fraction of a
-- pull at the top: the slot's gain over what its arms would have gained on top (the position-based
-- model). The top slot never uses this estimate, so an error in it cannot keep a wrong arm first.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, GAIN, PENDING = S.WIDTH, S.PULLS, S.GAIN, S.PENDING
local TOTAL_PULLS, TOTAL_GAIN, TOTAL_SQUARES = S.TOTAL_PULLS, S.TOTAL_GAIN, S.TOTAL_SQUARES
local abs, max, min = math.abs, math.max, math.min

local SLOT_WIDTH = 2
local GAINED, QUALITY_SHOWN = -1, 0 -- a slot's cells, at SLOT_WIDTH * position
local PRIOR_EVENTS = 3 -- of belief that slot p is seen 1 / sqrt(p) as often as the top
local LEAST_SEEN, MOST_SEEN = 1e-3, 10 -- so that a slot's pulls always count, and never swamp

-- Fills `view` with the evidence of the top and lower slots.
local function combine(view, top, lower, candidates)
  view.swing, view.recheck = top.swing, top.recheck
  for cell = TOTAL_PULLS, TOTAL_SQUARES do view[cell] = top[cell] + lower[cell] end
  for i = 1, #candidates do
    local at = candidates[i] * WIDTH
    view[at + PULLS] = top[at + PULLS] + lower[at + PULLS]
    for cell = at + GAIN, at + PENDING do view[cell] = top[cell] + lower[cell] end
  end
  return view
end

-- The gain that makes one event. It is huge where gains of both signs cancel, and then all
-- estimates stay at their priors.
local function event_size(view)
  local squares, gain = view[TOTAL_SQUARES], abs(view[TOTAL_GAIN])
  return gain > 0 and squares > 0 and squares / gain or 1
end

-- Records that `arm` was shown at `position`, and returns what share of a pull that is.
local function show(slots, view, arm, position)
  local at, event, quality = arm * WIDTH, event_size(view), 1
  if view[TOTAL_PULLS] > 0 then
    local usual = abs(view[TOTAL_GAIN]) / view[TOTAL_PULLS] * view[at + PULLS]
    quality = (abs(view[at + GAIN]) + event) / (usual + event)
  end
  local slot, top = SLOT_WIDTH * position, SLOT_WIDTH
  slots[slot + QUALITY_SHOWN], slots.dirty[position] = slots[slot + QUALITY_SHOWN] + quality, true
  if position == 1 or slots[top + QUALITY_SHOWN] == 0 then return 1 end
  local on_top = abs(slots[top + GAINED]) * slots[slot + QUALITY_SHOWN] / slots[top + QUALITY_SHOWN]
  local prior = PRIOR_EVENTS * event
  local seen = (abs(slots[slot + GAINED]) + prior / math.sqrt(position)) / (on_top + prior)
  return min(max(seen, LEAST_SEEN), MOST_SEEN)
end

local function credit(slots, position, gain)
  local at = SLOT_WIDTH * position + GAINED
  slots[at], slots.dirty[position] = slots[at] + gain, true
end

local function open(memory, positions) return memory("slots", SLOT_WIDTH, positions) end

return { open = open, combine = combine, show = show, credit = credit }
