-- What a catalog counts: each item's record, and totals by group of visitors. It has no periods.
--
-- A decision's `segment` is its group, which model/catalog_evidence.py explains.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local counts = require("store.lua.records.counts")
local rows, state = require("store.lua.catalog.rows"), require("store.lua.catalog.state")
local catalog, records, changed = {}, nil, nil
hash.on_open(function() records, changed = {}, {} end)

-- An item's record. Nothing if the item has been freed.
function catalog.record(id)
  local record = records[id] or rows.record(id)
  if not record and hash.get(rows.field(id)) ~= "" then
    record = LAYOUT.ITEM_RECORD.blank
    record.item, record.resets = id, state.counters.resets
  end
  records[id] = record
  return record
end

-- Brings the record up to now, and has it stored.
local function touch(id, half_life)
  local record, now = catalog.record(id), head.now / 1000
  if not record or record.touched then return record end
  if half_life > 0 and now > record.at then
    local fading = 0.5 ^ ((now - record.at) / half_life)
    record.faded_gain, record.exposure = record.faded_gain * fading, record.exposure * fading
  end
  record.at, record.touched, changed[#changed + 1] = now, true, record
  return record
end

-- Notes a decision, as `periods.for_next` does. Its period is one that is never folded.
function catalog.period()
  head.last_at = head.now
  return 1
end

local function total(decision, metric)
  return counts.change(0, LAYOUT.ALL_ITEMS, decision.segment, 0, decision.pool, metric, 0, 0)
end

-- The holdout teaches nothing, but the time in the record keeps the item's name for the export.
function catalog.pull(decision, exposure, half_life)
  local record, cell = touch(decision.arm, half_life), total(decision, 0)
  cell.pulls = cell.pulls + 1
  if decision.pool ~= LAYOUT.POLICY then return end
  record.pulls, record.exposure = record.pulls + 1, record.exposure + exposure
end

-- A decision's gain on `metric` goes from `old`, which is nil if it had none, to `new`.
function catalog.credit(decision, metric, old, new, half_life)
  counts.restate(total(decision, metric), old, new)
  local record = metric == 0 and decision.pool == LAYOUT.POLICY and touch(decision.arm, half_life)
  if not record then return end
  counts.restate(record, old, new)
  local fading = half_life > 0 and 0.5 ^ ((record.at - decision.time / 1000) / half_life) or 1
  record.faded_gain = record.faded_gain + (new - (old or 0)) * math.min(fading, 1)
end

hash.on_commit(function()
  if #changed == 0 then return end
  local pack, entries = LAYOUT.ITEM_RECORD.pack, {}
  for i = 1, #changed do
    entries[i] = pack(changed[i])
    hash.set(rows.record_field(changed[i].item), entries[i])
  end
  state.counters.updates = state.updates.append(state.counters.updates, entries)
  state.save()
end)

return catalog
