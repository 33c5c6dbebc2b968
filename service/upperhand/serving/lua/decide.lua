-- Logs and counts a decision.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local counts, periods = require("store.lua.records.counts"), require("store.lua.records.periods")
local experiment = require("store.lua.records.experiment")
local ticket, unpack = LAYOUT.TICKET.pack, struct.unpack

local UNKNOWN = 0 / 0
local nonces, nonce_at = ARGV[3], 1
local decision = {}

local function note_eligible(command, number)
  require("store.lua.records.attachments").refer(LAYOUT.ELIGIBLE, number, command.eligible_set)
  require("store.lua.records.eligible_sets").use(command.eligible_set, experiment.config.arms,
    command.eligible, head.period, head.period_ends)
end

-- `arm` is an id. Returns the decision's ticket and its number.
return function(command, arm, probability, pool, position)
  local config = experiment.config
  local catalog = config.catalog and require("store.lua.catalog.counts")
  decision.period = catalog and catalog.period() or periods.for_decision(config, position > 1)
  decision.time, decision.arm, decision.segment = head.now, arm, command.segment or 0
  decision.position, decision.pool, decision.eligible = position, pool, command.eligible_set or 0
  decision.probability, decision.reward = probability or UNKNOWN, UNKNOWN
  decision.nonce, nonce_at = unpack("<I6", nonces, nonce_at)
  local number = log.append(decision)
  decision.number = number
  if catalog then
    catalog.pull(decision, command.exposures[math.max(position, 1)], config.rules.half_life)
  else
    counts.pull(decision)
  end
  if pool == LAYOUT.HOLDOUT then head.held_out = head.held_out + 1 end
  if command.eligible_set and position <= 1 then note_eligible(command, number) end
  if command.context and position <= 1 then
    require("store.lua.records.contexts")(number, command.shape, command.context)
  end
  return ticket(decision), number
end
