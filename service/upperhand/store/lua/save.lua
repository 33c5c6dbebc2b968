-- Stores an experiment's new state, if the stored one is still the one it was made from.
--
-- In:  skew, the version seen ("" to create), a mode, then fields and values. The mode is "keep"
--      the counts; "unused", which also requires that there are none; "reset"; or, for a
--      catalog, "reset in place".
-- Out: 1, or 0 if the caller must look again.
local hash = require("store.lua.records.hash")
local seen, mode = ARGV[2], ARGV[3]
if hash.get("version") ~= seen then return 0 end
local head = require("store.lua.records.head")
if mode == "unused" and head.decisions > 0 then return 0 end

if seen == "" or mode == "reset" or mode == "reset in place" then
  -- Numbers carry on, so that ids from before the reset are known as such.
  local base = require("store.lua.records.log").boundary(head.next)
  if mode == "reset in place" then
    require("store.lua.catalog.reset")(base)
  else
    redis.call("UNLINK", KEYS[1])
    hash.open(KEYS[1])
  end
  head.base, head.first, head.next = base, base, base
end
head.period_ends = 0 -- arms are compared within a period, so one never spans a change
for i = 4, #ARGV, 2 do hash.set(ARGV[i], ARGV[i + 1]) end
head.commit()
return 1
