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

-- Each is loaded when it is first needed.
local function load_step(name)
  if name == "selects" then return require("serving.lua.selects") end
  if name == "reward" then return require("serving.lua.reward") end
  if name == "rank" then return require("serving.lua.rank") end
  if name == "recommend" then return require("serving.lua.recommend") end
  -- The worker has refused this call, and asks only whether it knew the latest definition.
  if name == "refuse" then return function() return "refused" end end
  return require("serving.lua.select")[name]
end

local steps = {}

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
    local name = command.step or command.value and "reward" or "select"
    local step = steps[name]
    if not step then
      step = load_step(name)
      steps[name] = step
    end
    local answer
    if command.request then
      answer = require("serving.lua.once")(step, command)
    else
      answer = step(command)
    end
    answers[i] = answer
    if not answer or hash.effort > hash.MOST_EFFORT then break end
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
