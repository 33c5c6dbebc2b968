-- Frees a few milliseconds' worth of expired decisions, users and request ids.
--
-- In:  skew, version, how long decisions are kept, how long users are (milliseconds).
-- Out: 1 if there is more to do at once, else 0.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
if hash.get("version") ~= ARGV[2] then return 0 end
local users, requests = require("store.lua.records.users"), require("store.lua.records.requests")

local more = require("store.lua.records.log").trim(head.now - ARGV[3], 200)
  or users.sweep(ARGV[4] + 0, 100)
  or requests.sweep(100)
  or require("store.lua.records.snapshot")()
users.flush()
requests.flush()
head.commit()
return more and 1 or 0
