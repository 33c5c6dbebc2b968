-- The events that make up a decision's reward and metrics. Id 0 is the one that calls without an
-- event id share. A reward of that event alone is only in the log, unless it was capped.
local hash = require("store.lua.records.hash")
local attachments = require("store.lua.records.attachments")
local events = {}

local NONE = { text = "" }
local MOST = 1000 -- for one decision, which bounds the work of adding one

-- What a decision holds of one metric: the `sum` of its events (nil if there are none), whether
-- `id` is `seen` among them, and whether the decision is `full`.
function events.read(decision, metric, id)
  local text = attachments.get(LAYOUT.EVENTS, decision.number)
  if not text and decision.reward ~= decision.reward then return NONE end
  text = text or ""
  local count, sum, seen = #text / LAYOUT.EVENT.size, nil, false
  hash.effort = hash.effort + count
  -- Each event's metric, id and value in turn. One call reads them far faster than one for each.
  local flat = { struct.unpack(string.rep(LAYOUT.EVENT.format, count), text) }
  for at = 1, 3 * count, 3 do
    if flat[at] == metric then sum, seen = (sum or 0) + flat[at + 2], seen or flat[at + 1] == id end
  end
  local held = { text = text, sum = sum, seen = seen, full = count >= MOST }
  local only_in_log = metric == 0 and not held.sum and decision.reward == decision.reward
  if only_in_log then
    held.sum, held.seen = decision.reward, id == 0
    held.text = text .. LAYOUT.EVENT.pack({ metric = 0, id = 0, value = decision.reward })
  end
  return held
end

-- `held` is what `read` gave.
function events.add(decision, held, metric, id, value)
  local event = LAYOUT.EVENT.pack({ metric = metric, id = id, value = value })
  attachments.put(LAYOUT.EVENTS, decision.number, held.text .. event)
end

return events
