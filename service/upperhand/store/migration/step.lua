-- Takes one step of a migration, unless another worker has.
--
-- Flags: allow-oom
-- In:  skew, version, the progress so far, the progress after this step, work, fields and values.
--      The work is JSON, with any of these:
--        links   pairs of a user's digest and a decision of theirs, oldest first
--        cells   counts to add
--        sets    eligible sets, each as its id, its period and its arms
--        table   a policy's table to seat: name, width, header rows, arms, seating
-- Out: 1, or 0 if the caller must look again.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] or hash.get("migration") ~= ARGV[3] then return 0 end
hash.set("migration", ARGV[4])
for i = 6, #ARGV, 2 do hash.set(ARGV[i], ARGV[i + 1]) end
local work = cjson.decode(ARGV[5])

for _, link in ipairs(work.links or {}) do
  local attachments = require("store.lua.records.attachments")
  local user, number = require("store.lua.records.users").get(link[1]), link[2]
  if user and user.latest > number then
    local earlier = attachments.referred(LAYOUT.PREVIOUS, user.latest)
    if earlier then attachments.refer(LAYOUT.PREVIOUS, number, earlier) end
    attachments.remove(LAYOUT.PREVIOUS, user.latest)
    attachments.refer(LAYOUT.PREVIOUS, user.latest, number)
  end
end

for _, old in ipairs(work.cells or {}) do
  local cell = require("store.lua.records.counts")
    .change(old.period, old.arm, old.segment, old.position, old.pool, 0, 0, old.eligible)
  cell.total = nil -- format 1 has its own totals, which also cover the folded periods
  cell.pulls, cell.rewards, cell.gain, cell.squares = old.pulls, old.rewards, old.gain, old.squares
end

for _, set in ipairs(work.sets or {}) do
  local id, period, arms, seats = set[1], set[2], set[3], {}
  for seat = 1, #arms do seats[seat] = seat end
  local now = require("store.lua.records.head").now
  require("store.lua.records.eligible_sets").use(id, arms, seats, period, now)
end

if work.table then
  local memory = require("store.lua.records.memory")
  local name, width, header_rows, arms, seating = unpack(work.table)
  memory.seat(arms, seating)
  memory.open(name, width, header_rows + #arms, header_rows)
end

hash.commit()
return 1
