-- The periods: spans of decisions within which arms are compared. Period 0 holds the totals.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local rule = require("store.lua.records.period_rule")
local pack, unpack = LAYOUT.PERIOD.pack, LAYOUT.PERIOD.unpack
local periods, loaded, edited = table.new(0, 8), nil, nil
hash.on_open(function() loaded, edited = table.new(0, 2), {} end)

local function field(number) return "p" .. struct.pack("<I4", number) end

-- The fields of PERIOD in store/layout.py.
local function get(number)
  local period = loaded[number]
  if not period then
    local stored = hash.get(field(number))
    period = stored ~= "" and unpack(stored, 1) or LAYOUT.PERIOD.blank
    loaded[number], period.buckets = period, math.max(period.buckets, 1)
  end
  return period
end
periods.get = get

-- The same, and changes to them are stored.
local function edit(number)
  edited[number] = edited[number] or get(number)
  return edited[number]
end
periods.edit = edit

-- Once a clock that ran ahead is right again, what it stamped must not wait for the future.
function periods.mend_clock()
  for number = head.period, head.folded + 1, -1 do
    local period = edit(number)
    if period.last_at <= head.now then break end
    period.start, period.last_at = math.min(period.start, head.now), head.now
  end
  head.last_at, head.period_ends = head.now, 0
end

local function open(config)
  head.period, head.period_ends = head.period + 1, head.now + config.period
  local period = edit(head.period)
  period.start, period.first, period.enabled = head.now, head.next, config.enabled
  period.slice_size = config.has_model and 0
    or rule.slice_size(head.decisions, config.listed, config.rules.segments)
  require("store.lua.records.eligible_sets")
    .use(config.enabled, config.arms, config.candidates, head.period, head.period_ends)
end

-- The period and slice of the next decision, and a number up to which later ones share them.
function periods.for_next(config)
  if head.last_at > head.now then periods.mend_clock() end
  local period = edit(head.period)
  local size = head.next - period.first
  if head.now >= head.period_ends or rule.is_full(size, period.size, head.decisions, config.listed)
  then
    open(config)
    period, size = edit(head.period), 0
  end
  period.last_at, head.last_at = head.now, head.now
  local room, width = rule.capacity(head.decisions - size, config.listed) - size, period.slice_size
  if width == 0 then return head.period, 0, head.next + room end
  return head.period, rule.slice(size, width), head.next + math.min(room, width - size % width)
end

-- A ranking's slots are all in the slice of the first.
function periods.slice_of(period, first_slot)
  if period.slice_size == 0 then return 0 end
  return rule.slice(first_slot - period.first, period.slice_size)
end

function periods.flush()
  for number, period in pairs(edited) do
    local name, packed = field(number), period.size > 0 and pack(period) or ""
    if packed ~= hash.get(name) then hash.set(name, packed) end
  end
end

return periods
