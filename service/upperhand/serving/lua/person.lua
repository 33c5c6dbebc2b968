-- Finds what is stored about the person behind a command, under their own id and their aliases.
local head, users = require("store.lua.records.head"), require("store.lua.records.users")
local experiment = require("store.lua.records.experiment")
local person = {}

local function keeps_arm(user)
  return user.arm > 0 and user.since + experiment.config.sticky > head.now
end
person.keeps_arm = keeps_arm

-- An arm that was seen comes before one that was only deferred, and then the first id wins.
-- Where no arm is kept any more, the latest decision does.
local function stands_before(a, b)
  if keeps_arm(a) ~= keeps_arm(b) then return keeps_arm(a) end
  if not keeps_arm(a) and a.number ~= b.number then return a.number > b.number end
  if a.deferred ~= b.deferred then return b.deferred end
  return a.place < b.place
end

-- Each id's user record, the one that stands first. `in_holdout` says where that id falls now.
function person.records(command)
  local records = {}
  for place, identity in ipairs(command.identities or { command }) do
    local user = users.get(identity.digest)
    if user then
      user.place, user.in_holdout, records[#records + 1] = place, identity.held, user
    end
  end
  if #records > 1 then table.sort(records, stands_before) end
  return records
end

-- The record that stands, if there is any.
function person.standing(command)
  if command.identities then return person.records(command)[1] end
  local user = users.get(command.digest)
  if user then user.in_holdout = command.held end
  return user
end

-- Notes that the ranking that starts at decision `first` is theirs. If it is a catalog's select,
-- it also takes their rewards that name no arm.
function person.link(command, first, is_select)
  local user = users.get(command.digest) or users.new(command.digest)
  users.link(user, first, command.user)
  if is_select then user.number = first end
  users.put(user)
end

return person
