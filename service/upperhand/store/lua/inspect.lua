-- Reads an experiment's counters, and any fields, at one instant.
--
-- In:  skew, plan (JSON, or "" for no scores), field names.
-- Out: the version, the head (JSON), scores (arm and score, packed), then each field.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")

local scores = {}
if ARGV[2] ~= "" then
  local plan = cjson.decode(ARGV[2])
  local shelf = require("store.lua.records.shelves").open
  local learner = require("policies.learner").open(plan.rules, shelf, math.random)
  local arms = {}
  for arm = 1, plan.rules.arms do arms[arm] = arm end
  for arm, score in pairs(learner.scores(arms, head.now / 1000)) do
    scores[#scores + 1] = struct.pack("<Hd", arm, score)
  end
end

head.commit = nil
local reply = { hash.get("version"), cjson.encode(head), table.concat(scores) }
for i = 3, #ARGV do reply[i + 1] = hash.get(ARGV[i]) end
return reply
