-- Stores an archive that includes more settled periods. sweep.lua then frees their cells.
--
-- Flags: allow-oom
-- In:  skew, version, the last period in the old archive, the last in the new, the new archive.
-- Out: 1, or 0 if the experiment has changed or another worker came first.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return 0 end
local head = require("store.lua.records.head")
if head.folded ~= ARGV[3] + 0 then return 0 end

head.folded = ARGV[4] + 0
if head.folded == head.period then head.period_ends = 0 end -- even if the clock steps back
hash.set("archive", ARGV[5])
head.commit()
return 1
