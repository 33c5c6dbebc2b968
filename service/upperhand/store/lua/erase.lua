-- Removes a person from one experiment, a few milliseconds' worth at a time. Counts stay.
--
-- Flags: allow-oom
-- In:  skew, version, the digest of each of their ids.
-- Out: nothing if the version is another. Else how many decisions it cleared, and 1 if it is done.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return end
local head, users = require("store.lua.records.head"), require("store.lua.records.users")
local attachments = require("store.lua.records.attachments")
local revisions = require("store.lua.records.revisions")

local AT_ONCE = 300
local cleared, done = 0, 1
for i = 3, #ARGV do
  local user = users.get(ARGV[i])
  local number = user and user.latest >= head.first and user.latest
  while number and cleared < AT_ONCE do
    local previous = users.previous(number)
    if attachments.get(LAYOUT.CONTEXT, number) then revisions.context_erased(number) end
    for letter in string.gmatch(LAYOUT.PERSONAL, ".") do attachments.remove(letter, number) end
    number, cleared = previous, cleared + 1
  end
  if number then
    user.latest, user.number, user.arm, done = number, 0, 0, 0
    users.put(user)
  elseif user then
    users.remove(user.digest)
  end
end
head.commit()
return { cleared, done }
