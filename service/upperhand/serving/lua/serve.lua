-- Carries out selects, ranks and rewards, in order, for each experiment in KEYS.
--
-- In:  skew, seed, nonces (6 bytes a decision), and JSON with [version, plan, orders] for each key.
--      store/live.py describes the plan, and store/orders.py the orders.
-- Out: for each key, one answer an order: a word, then for arms a colon and a ticket for each.
--      Or 0 if `version` is not the stored one, so that the caller reloads and sends again.
--      Or an error's text, if the experiment's data is damaged.
local hash = require("store.lua.records.hash")
hash.open(nil) -- nothing is read outside `serve`, so one damaged experiment spoils no other
local head = require("store.lua.records.head")
local log, counts = require("store.lua.records.log"), require("store.lua.records.counts")
local shelves, learners = require("store.lua.records.shelves"), require("policies.learner")
local pack, unpack = struct.pack, struct.unpack

local POLICY, HOLDOUT, RETURNING, HOLDOUT_RETURNING = 0, 1, 2, 3
local TICKET = "<HI6I6" -- arm, decision number (0 for none), nonce
local nonces, nonce_at = ARGV[3], 1
local users, requests -- loaded when first needed
local plan, learner, now, seconds, horizon -- of the experiment in hand

local function decide(order, arm, probability, pool, position)
  local segment, nonce = order.segment or 0, unpack("<I6", nonces, nonce_at)
  nonce_at = nonce_at + 6
  local audience = counts.pull(plan, arm, pool, segment, position, order.audience or 0)
  local number = log.append(arm, segment, position, pool, audience, probability, nonce, order.user)
  return pack(TICKET, arm, number, nonce), number
end

local function find_user(order)
  if not order.digest then return end
  users = users or require("store.lua.records.users")
  return users.get(order.digest)
end

-- Whether the user keeps their arm. A holdout that has shrunk lets its users go.
local function sticks(order, user)
  if not user or user.since + plan.sticky <= now or (user.held and not order.held) then return end
  local arms = order.eligible or plan.arms
  for i = 1, #arms do
    if arms[i] == user.arm then return true end
  end
end

local function again(order, user)
  local at, arm, _, _, _, _, _, _, nonce = log.read(user.number)
  if at and at >= horizon then
    users.shown(order.digest, user, arm)
    return (user.held and "holdout:" or "sticky:") .. pack(TICKET, arm, user.number, nonce)
  end
  local ticket, number = decide(order, user.arm, 1, user.held and HOLDOUT_RETURNING or RETURNING, 0)
  users.put(order.digest, user.since, number, user.arm, user.held)
  return (user.held and "holdout:" or "returning:") .. ticket
end

local steps = {}

-- Answers with `order.arms` and counts nothing.
function steps.show(order)
  local user, answer = find_user(order), order.reason .. ":"
  if user then users.shown(order.digest, user, order.arms[1]) end
  for i = 1, #order.arms do answer = answer .. pack(TICKET, order.arms[i], 0, 0) end
  return answer
end

function steps.select(order)
  local user = order.digest and find_user(order)
  if user and sticks(order, user) then return again(order, user) end
  local arm, probability, pool, word = order.control, 1, HOLDOUT, "holdout:"
  if not order.held then
    arm, probability = learner.choose(order.eligible or plan.arms, order.segment or 0, seconds)
    pool, word = POLICY, "policy:"
  elseif not arm then
    return steps.show(order) -- another arm stands in for the control
  end
  local ticket, number = decide(order, arm, probability, pool, 0)
  if order.digest then users.put(order.digest, now, number, arm, order.held) end
  return word .. ticket
end

function steps.preview(order)
  local user = find_user(order)
  return "preview:" .. pack(TICKET, sticks(order, user) and user.arm or order.arms[1], 0, 0)
end

function steps.rank(order)
  local arms, chances =
    learner.rank(order.eligible or plan.arms, order.count, order.segment or 0, seconds)
  local tickets = {}
  for i = 1, #arms do tickets[i] = decide(order, arms[i], chances[i], POLICY, i) end
  return "policy:" .. table.concat(tickets)
end

function steps.reward(order)
  local user = order.digest and find_user(order)
  local named = user or order
  if not named.number then return "unknown_user" end
  if named.number < head.base then return "before_reset" end
  if user and user.diverted then return "ignored" end
  local at, arm, segment, position, pool, period, audience, _, nonce, earlier =
    log.read(named.number)
  local forged = named.number >= head.next or not named.arm or named.arm > plan.rules.arms
    or (at and not user and (nonce ~= order.nonce or arm ~= order.arm))
  if forged then return "unknown_decision" end
  if order.age and at and at > now - order.age then return "ignored" end -- the outcome came first
  local rewarded = at and earlier == earlier -- NaN until then
  if not at or at < horizon or period <= head.folded then
    if not rewarded then counts.refuse(named.arm, counts.LATE) end
    return "late"
  end
  if rewarded then return "duplicate" end
  local reward = order.reward
  if not reward then
    counts.refuse(arm, counts.OUT_OF_RANGE)
    return "refused"
  end
  log.reward(named.number, reward)
  counts.reward(period, arm, pool, segment, position, audience, reward, reward - plan.rules.default)
  if pool == POLICY then learner.learn(arm, segment, position, at / 1000, reward, seconds) end
  return "counted"
end

-- The worker has refused this call, and asks only whether it knew the latest definition.
function steps.refuse() return "refused" end

local REFUSALS = {
  refused = true, unknown_user = true, unknown_decision = true, before_reset = true, late = true,
}

local function carry_out(order)
  if not order.request then return steps[order.step or "select"](order) end
  requests = requests or require("store.lua.records.requests")
  local answer = requests.get(order.request, order.body)
  if answer then return answer end
  answer = steps[order.step or "select"](order)
  if not REFUSALS[answer] then requests.put(order.request, order.body, answer) end
  return answer
end

local function serve(place, version, its_plan, orders)
  hash.open(KEYS[place])
  if hash.get("version") ~= version then return 0 end
  plan, now, seconds = its_plan, head.now, head.now / 1000
  horizon = math.max(plan.closed_before, now - plan.window)
  learner = learners.open(plan.rules, shelves.open, math.random)
  local answers = {}
  for i = 1, #orders do answers[i] = carry_out(orders[i]) end
  log.flush()
  counts.flush()
  shelves.flush()
  if users then users.flush() end
  if requests then requests.flush() end
  head.commit()
  return answers
end

math.randomseed(ARGV[2] + 0)
local replies = {}
for place, work in ipairs(cjson.decode(ARGV[4])) do
  local worked, reply = pcall(serve, place, work[1], work[2], work[3])
  replies[place] = worked and reply or tostring(type(reply) == "table" and reply.err or reply)
end
return replies
