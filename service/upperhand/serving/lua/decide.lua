-- Logs and counts a decision.
local head, log = require("store.lua.records.head"), require("store.lua.records.log")
local counts, periods = require("store.lua.records.counts"), require("store.lua.records.periods")
local experiment = require("store.lua.records.experiment")
local unpack, pull, append = struct.unpack, counts.pull, log.append

local UNKNOWN = 0 / 0
local nonces, nonce_at = ARGV[3], 1
local period, slice, past -- of the decisions before number `past`
require("store.lua.records.hash").on_open(function() past = 0 end)

local function attach(command, number)
  if command.eligible_set then
    require("store.lua.records.attachments").refer(LAYOUT.ELIGIBLE, number, command.eligible_set)
    require("store.lua.records.eligible_sets").use(command.eligible_set, experiment.config.arms,
      command.eligible, period, head.period_ends)
  end
  if command.context then
    require("store.lua.records.contexts")(number, command.shape, command.context)
  end
end

local function count_in_catalog(command, arm, pool, position)
  local catalog = require("store.lua.catalog.counts")
  catalog.pull({ arm = arm, segment = command.segment or 0, pool = pool },
    command.exposures[math.max(position, 1)], experiment.config.rules.half_life)
  period = catalog.period()
end

-- `arm` is an id. Returns the decision's ticket and its number.
return function(command, arm, probability, pool, position)
  local number, segment, eligible = head.next, command.segment or 0, command.eligible_set
  local nonce = unpack("<I6", nonces, nonce_at)
  probability, nonce_at = probability or UNKNOWN, nonce_at + 6
  if command.exposures then
    count_in_catalog(command, arm, pool, position)
  else
    if number >= past and position <= 1 then
      period, slice, past = periods.for_next(experiment.config)
    end
    pull(period, slice, arm, segment, position, pool, eligible or 0, probability)
  end
  append(LAYOUT.DECISION.pack({
    time = head.now, arm = arm, segment = segment, position = position, pool = pool,
    period = period, probability = probability, nonce = nonce, reward = UNKNOWN,
  }))
  head.decisions = head.decisions + 1
  if pool == LAYOUT.HOLDOUT then head.held_out = head.held_out + 1 end
  if (eligible or command.context) and position <= 1 then attach(command, number) end
  return LAYOUT.TICKET.pack({ arm = arm, number = number, nonce = nonce }), number
end
