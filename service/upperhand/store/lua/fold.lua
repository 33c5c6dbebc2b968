-- Replaces settled periods with an archive that includes them.
--
-- In:  skew, version, the last period in the old archive, the last in the new, the new archive.
-- Out: 1, or 0 if the experiment has changed or another worker came first.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
if hash.get("version") ~= ARGV[2] or head.folded ~= ARGV[3] + 0 then return 0 end

for period = head.folded + 1, ARGV[4] + 0 do require("store.lua.records.counts").drop(period) end
head.folded = ARGV[4] + 0
if head.folded == head.period then head.period_ends = 0 end -- even if the clock steps back
hash.set("archive", ARGV[5])
head.commit()
return 1
