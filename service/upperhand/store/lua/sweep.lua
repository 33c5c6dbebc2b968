-- Frees a few milliseconds' worth of what has expired.
--
-- Flags: allow-oom
-- In:  skew, version, how long decisions are kept, how long users are (milliseconds).
-- Out: 1 if there is more to do at once, else 0.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return 0 end
local head = require("store.lua.records.head")
local counts = require("store.lua.records.counts")
if head.last_at > head.now then require("store.lua.records.periods").mend_clock() end

local more = require("store.lua.records.log").trim(head.now - ARGV[3], 200)
  or counts.drop_folded(1000)
  or require("store.lua.records.users").sweep(ARGV[4] + 0, 100)
  or require("store.lua.records.requests").sweep(100)
  or require("store.lua.records.eligible_sets").sweep(ARGV[3] + 0, 100)
  or require("store.lua.records.shadows")()
head.commit()
return more and 1 or 0
