-- The events that make up a decision's reward and metrics. Id 0 is the one that calls without an
-- event id share. A reward of that event alone, which is the usual case, is only in the log.
local hash = require("store.lua.records.hash")
local attachments = require("store.lua.records.attachments")
local unpack = LAYOUT.EVENT.unpack
local events = {}

local NONE = { text = "" }
local MOST = 1000 -- for one decision, which bounds the work of adding one

-- What a decision holds of one metric: the `sum` of its events (nil if there are none), whether
-- `id` is `seen` among them, and whether the decision is `full`.
function events.read(decision, metric, id)
  local text = attachments.get(LAYOUT.EVENTS, decision.number)
  if not text and decision.reward ~= decision.reward then return NONE end
  text = text or ""
  local event, at = {}, 1
  hash.effort = hash.effort + #text / LAYOUT.EVENT.size
  local held = { text = text, seen = false, full = #text >= MOST * LAYOUT.EVENT.size }
  while at <= #text do
    event, at = unpack(text, at, event)
    if event.metric == metric then
      held.sum, held.seen = (held.sum or 0) + event.value, held.seen or event.id == id
    end
  end
  local only_in_log = metric == 0 and not held.sum and decision.reward == decision.reward
  if only_in_log then
    held.sum, held.seen = decision.reward, id == 0
    held.text = text .. LAYOUT.EVENT.pack({ metric = 0, id = 0, value = decision.reward })
  end
  return held
end

-- `held` is what `read` gave. `capped` says that the log cannot hold this value as it is.
function events.add(decision, held, metric, id, value, capped)
  if metric == 0 and id == 0 and not held.sum and not capped then return end
  local event = LAYOUT.EVENT.pack({ metric = metric, id = id, value = value })
  attachments.remove(LAYOUT.EVENTS, decision.number)
  attachments.add(LAYOUT.EVENTS, decision.number, held.text .. event)
end

return events
