-- A queue of the decisions that have changed since they were logged, so that a trainer need not
-- read the log again. It exists only while an experiment has a trainer, which starts from the log.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local QUEUE, floor = LAYOUT.REVISION_QUEUE.size, math.floor
local IN_A_FIELD = 50
local MOST_FIELDS = 2000 -- a trainer that falls further behind starts again
local revisions = {}

local function field(number) return "w" .. struct.pack("<I6", floor(number / IN_A_FIELD)) end

local function read()
  local stored = hash.get("revisions")
  return #stored == QUEUE and LAYOUT.REVISION_QUEUE.unpack(stored, 1)
end

local function write(queue) hash.set("revisions", LAYOUT.REVISION_QUEUE.pack(queue)) end

local function drop_before(queue, number)
  while queue.first + IN_A_FIELD <= number do
    hash.set(field(queue.first), "")
    queue.first = queue.first + IN_A_FIELD
  end
end

local function add(number, reward)
  local queue = read()
  if not queue then return end
  local name = field(queue.next)
  local entry = LAYOUT.REVISION.pack({ number = number, time = head.now, reward = reward })
  hash.set(name, hash.get(name) .. entry)
  queue.next = queue.next + 1
  drop_before(queue, queue.next - IN_A_FIELD * MOST_FIELDS)
  write(queue)
end

-- `reward` is the decision's new total.
revisions.rewarded = add

function revisions.context_erased(number) add(number, 0 / 0) end

-- Drops the entries before `from`, and returns those in the next `fields` fields, and the number
-- after the last. If `from` is no longer kept, returns false and the number to start from.
function revisions.take(from, fields)
  local queue = read() or { first = 0, next = 0 }
  local lost = from < queue.first or from > queue.next
  if lost then from = queue.next end
  drop_before(queue, from)
  if LAYOUT.REVISION_QUEUE.pack(queue) ~= hash.get("revisions") then write(queue) end
  if lost then return false, from end
  local parts, past = {}, math.min(queue.next, queue.first + fields * IN_A_FIELD)
  for number = queue.first, past - 1, IN_A_FIELD do parts[#parts + 1] = hash.get(field(number)) end
  return string.sub(table.concat(parts), (from - queue.first) * LAYOUT.REVISION.size + 1), past
end

function revisions.close()
  local queue = read()
  if not queue then return end
  drop_before(queue, queue.next + IN_A_FIELD)
  hash.set("revisions", "")
end

return revisions
