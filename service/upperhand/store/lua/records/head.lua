-- The experiment's counters, which store/layout.py lists, and `now`.
local hash = require("store.lua.records.hash")
local clock = require("store.lua.records.clock")
local pack, unpack = LAYOUT.HEAD.pack, LAYOUT.HEAD.unpack
local BLANK = string.rep("\0", LAYOUT.HEAD.size)

-- After a step back of less than this, time waits for the clock, and the log stays in order.
-- A larger one means that the clock was wrong, and waiting would stop expiry and settling.
local SMALL_STEP = 10000

local head = unpack(BLANK, 1)

hash.on_open(function()
  local stored = hash.get("head")
  unpack(stored ~= "" and stored or BLANK, 1, head)
  local waits = clock < head.last_at and head.last_at < clock + SMALL_STEP
  head.now = waits and head.last_at or clock
end)

function head.commit()
  local stored = hash.get("head")
  local packed = pack(head)
  if #stored > #packed then packed = packed .. string.sub(stored, #packed + 1) end
  if packed ~= stored then hash.set("head", packed) end
  hash.commit(head.snapshot_ends > head.now)
end

return head
