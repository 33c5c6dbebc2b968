-- Carries out selects, ranks and rewards, in order, for each experiment in KEYS.
--
-- In:  skew, seed, nonces (6 bytes a decision), JSON with [version, config, commands, count] for
--      each key, and then each key's `count` binary values, to which its commands point.
--      store/compiled.py describes the config, and serving/command.py the commands.
-- Out: for each key, one answer a command: a word, then for arms a colon and a ticket for each.
--      The list stops short if the call has done enough work, or a catalog has just lost a
--      chosen item; the rest did not run.
--      Or 0 if `version` is not the stored one, so that the caller reloads and sends again.
--      Or an error's text, if the experiment could not be served.
local hash = require("store.lua.records.hash")
hash.open(nil) -- nothing is read outside `serve`, so one experiment's failure spoils no other
local head = require("store.lua.records.head")
local experiment = require("store.lua.records.experiment")

-- About 10 ms of `hash.effort`, where scoring an arm is half a row. The worker cannot foresee it.
local MOST_ROWS = 8000

-- Each is loaded when it is first needed.
local STEPS = {
  select = function() return require("serving.lua.select").select end,
  show = function() return require("serving.lua.select").show end,
  preview = function() return require("serving.lua.select").preview end,
  defer = function() return require("serving.lua.select").defer end,
  rank = function() return require("serving.lua.rank") end,
  recommend = function() return require("serving.lua.recommend") end,
  reward = function() return require("serving.lua.reward") end,
  -- The worker has refused this call, and asks only whether it knew the latest definition.
  refuse = function() return function() return "refused" end end,
}
local REFUSALS = {
  refused = true, unknown_user = true, unknown_decision = true, before_reset = true, late = true,
  too_many_events = true, unknown_slot = true,
}
local steps = {}

local function step_for(name)
  steps[name] = STEPS[name]()
  return steps[name]
end

-- A command with a request id runs once, and its repeats get the first answer.
local function once(step, command)
  local requests = require("store.lua.records.requests")
  local answer = requests.get(command.request, command.body)
  if answer then return answer end
  answer = step(command)
  if answer and not REFUSALS[answer] then requests.put(command.request, command.body, answer) end
  return answer
end

local function serve(key, version, config, commands, before_values)
  if not hash.open(key, version) then return 0 end
  experiment.open(config)
  local answers = {}
  for i = 1, #commands do
    local command = commands[i]
    if command.context then
      command.context = ARGV[before_values + command.context]
      command.shape = ARGV[before_values + command.shape]
    end
    local name = command.step or "select"
    local step = steps[name] or step_for(name)
    local answer
    if command.request then answer = once(step, command) else answer = step(command) end
    answers[i] = answer
    local scored = experiment.learner and experiment.learner.scored or 0
    if not answer or hash.effort + scored / 2 > MOST_ROWS then break end
  end
  head.commit()
  return answers
end

math.randomseed(ARGV[2] + 0)
local replies, before_values = {}, 4
for place, work in ipairs(cjson.decode(ARGV[4])) do
  local worked, reply = pcall(serve, KEYS[place], work[1], work[2], work[3], before_values)
  before_values = before_values + work[4]
  replies[place] = worked and reply or tostring(type(reply) == "table" and reply.err or reply)
end
return replies
