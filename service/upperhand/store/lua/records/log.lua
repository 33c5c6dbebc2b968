-- The decision log: both the pending decisions and the export.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local unpack, sub = LAYOUT.DECISION.unpack, string.sub

local SIZE, CHUNK = LAYOUT.DECISION.size, LAYOUT.CHUNK
local REWARD_AT, REWARD_SIZE = LAYOUT.DECISION.at.reward, 8
local log = table.new(0, 8)
local fresh, from -- the records made in this call, from number `from`
local rewards, rewarded -- the totals that this call has set, by number, and those numbers
local read_from, read_chunk -- the latest that was read
hash.on_open(function()
  fresh, from, rewards, rewarded, read_from = {}, head.next, {}, {}, nil
end)

local named_chunk, chunk_name -- the latest, since decisions mostly come in runs

local function field(letter, number)
  local chunk = number - number % CHUNK
  if chunk ~= named_chunk then
    named_chunk, chunk_name = chunk, struct.pack("<I6", chunk / CHUNK)
  end
  return letter .. chunk_name
end
log.field = field

-- Takes a packed DECISION, as number `head.next`.
function log.append(record)
  local number = head.next
  head.next, fresh[number - from + 1] = number + 1, record
end

local function write_fresh()
  local number, past = from, from + #fresh
  while number < past do
    local slot = number % CHUNK
    local last, name = math.min(number - slot + CHUNK, past) - 1, field("d", number)
    local added = table.concat(fresh, "", number - from + 1, last - from + 1)
    hash.set(name, slot > 0 and hash.get(name) .. added or added)
    number = last + 1
  end
end

-- A chunk is rewritten once, however many of its decisions were rewarded.
local function write_rewards()
  table.sort(rewarded)
  local i, number = 1, rewarded[1]
  while number do
    local name, first = field("d", number), number - number % CHUNK
    local text, parts, size, copied = hash.get(name), table.new(4, 0), 0, 0
    repeat
      local at = (number - first) * SIZE + REWARD_AT
      parts[size + 1] = sub(text, copied + 1, at)
      parts[size + 2] = struct.pack("<d", rewards[number])
      size, copied, i = size + 2, at + REWARD_SIZE, i + 1
      number = rewarded[i]
    until not number or number >= first + CHUNK
    parts[size + 1] = sub(text, copied + 1)
    hash.set(name, table.concat(parts))
  end
end

hash.on_commit(function()
  write_fresh()
  if rewarded[1] then write_rewards() end
end)

-- A decision with its `number`, or nothing if it is not kept. It fills `into`, if that is given.
function log.read(number, into)
  if number < head.first or number >= head.next then return end
  local decision
  hash.effort = hash.effort + 1
  if number >= from then
    decision = unpack(fresh[number - from + 1], 1, into)
  else
    local slot = number % CHUNK
    if number - slot ~= read_from then
      read_from, read_chunk = number - slot, hash.get(field("d", number))
    end
    decision = unpack(read_chunk, slot * SIZE + 1, into)
  end
  decision.number, decision.reward = number, rewards[number] or decision.reward
  return decision
end

function log.set_reward(number, reward)
  if not rewards[number] then rewarded[#rewarded + 1] = number end
  rewards[number] = reward
end

-- The first number after `number` that starts a chunk.
function log.boundary(number) return number - number % CHUNK + CHUNK end

-- Frees the chunk that holds this decision, and what is attached to it.
function log.drop(number)
  for letter in string.gmatch("d" .. LAYOUT.ATTACHMENTS, ".") do
    hash.set(field(letter, number), "")
  end
end

-- Drops up to `limit` chunks wholly older than `time`. True if there may be more.
function log.trim(time, limit)
  for _ = 1, limit do
    local ends = log.boundary(head.first)
    local newest = log.read(math.min(ends, head.next) - 1)
    if not newest or newest.time >= time then return false end
    log.drop(head.first)
    head.first, head.next = ends, math.max(head.next, ends)
  end
  return true
end

return log
