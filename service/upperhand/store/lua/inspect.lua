-- Reads an experiment's counters, and any fields, at one instant.
--
-- Flags: no-writes
-- In:  skew, the version expected, config (JSON, or "" for no scores), field names.
-- Out: nothing if the version is another. Else the time, the head, scores (JSON pairs of a seat and
--      its score as text, since Redis would round a number), then each field.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return end
local head = require("store.lua.records.head")

local scores = {}
if ARGV[3] ~= "" then
  local experiment, seats = require("store.lua.records.experiment"), {}
  experiment.open(cjson.decode(ARGV[3]))
  for seat = 1, experiment.config.listed do seats[seat] = seat end
  for seat, score in pairs(experiment.learner:scores(seats, head.now / 1000)) do
    scores[#scores + 1] = string.format("[%d,%.17g]", seat, score)
  end
end

local reply = { head.now, hash.get("head"), "[" .. table.concat(scores, ",") .. "]" }
for i = 4, #ARGV do reply[i] = hash.get(ARGV[i]) end
return reply
