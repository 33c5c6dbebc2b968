-- Each user's arm and decisions.
--
-- A user is a table with the fields of USER and USER_DETAIL in store/layout.py, their `digest`,
-- `since` (when they got the arm), and `held` and `deferred` in place of the flags.
local head = require("store.lua.records.head")
local map = require("store.lua.records.map")("u")
local attachments = require("store.lua.records.attachments")
local unpack = LAYOUT.USER.unpack
local users = { remove = map.remove }

local function read(value)
  local user, past = unpack(value, 1)
  user.held, user.deferred = user.flags % 2 == 1, user.flags % 4 >= 2
  if past <= #value then return LAYOUT.USER_DETAIL.unpack(value, past, user) end
  user.latest, user.diverted_at = user.number, 0
  return user
end

function users.get(digest)
  local since, value = map.get(digest)
  if not since then return end
  local user = read(value)
  user.digest, user.since = digest, since
  return user
end

-- Someone with no arm and no decision yet.
function users.new(digest)
  return {
    digest = digest, since = head.now, number = 0, arm = 0, held = false, deferred = false,
    latest = 0, diverted_at = 0,
  }
end

function users.put(user)
  local flags = (user.held and 1 or 0) + (user.deferred and 2 or 0)
  local value = LAYOUT.USER.pack({ number = user.number, arm = user.arm, flags = flags })
  if user.latest ~= user.number or user.diverted_at > 0 or user.deferred then
    user.probability = user.probability or 0
    value = value .. LAYOUT.USER_DETAIL.pack(user)
  end
  map.put(user.digest, user.since, value)
end

-- Notes that a new decision is this user's, who gave the id `user_id`. The caller then puts them.
function users.link(user, number, user_id)
  attachments.add(LAYOUT.USER_ID, number, user_id)
  if user.latest >= head.first then attachments.refer(LAYOUT.PREVIOUS, number, user.latest) end
  user.latest = number
end

-- The number of the same user's decision before this one, if it is still kept.
function users.previous(number)
  local previous = attachments.referred(LAYOUT.PREVIOUS, number)
  return previous and previous >= head.first and previous or nil
end

-- Notes which arm a known user has just seen.
function users.shown(user, arm)
  if (user.diverted_at > 0) == (arm ~= user.arm) then return end
  user.diverted_at = arm ~= user.arm and head.now or 0
  users.put(user)
end

-- A user stays while any decision of theirs does, so that rewards and erasure can find it.
function users.sweep(life, limit)
  return map.sweep(life, limit, function(value) return read(value).latest >= head.first end)
end

return users
