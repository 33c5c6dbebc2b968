-- An experiment's traffic, cut into blocks of consecutive decisions: when each began, what it has
-- paid, and how many pulls each arm had in it. The last block is open.
--
-- A pull or a prompt reward writes nothing here. `update` finds them in the statistics.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, SHIFT, GAIN = S.WIDTH, S.PULLS, S.SHIFT, S.GAIN
local abs, max = math.abs, math.max

local MOST = 20 -- blocks; more gained nothing in simulation
local KEPT_APART = 2 -- the newest blocks, whose levels are not known yet, are never merged

-- The table "blocks" has two header rows for its own cells, two a block, then one an arm.
local COUNT, UPDATED_AT, STALENESS, REWARDS_SINCE = 1, 2, 3, 4
local BEGAN, SIZE, LEVEL, BLOCK_PULLS = 1, 2, 3, 4 -- at 4 * block
local HEADER_ROWS = 2 + 2 * MOST
local LOSSES, SIZE_SEEN = 2 * HEADER_ROWS - 1, 2 * HEADER_ROWS -- at 2 * arm

local blocks = { MOST = MOST, STALENESS = STALENESS, REWARDS_SINCE = REWARDS_SINCE }
blocks.UPDATED_AT = UPDATED_AT

function blocks.open(memory, statistics, arms)
  return memory("blocks:" .. statistics.name, 2, HEADER_ROWS + arms, HEADER_ROWS)
end

-- The sum of the arm's absolute gains.
function blocks.arm_size(stored, statistics, arm)
  local gain = statistics[arm * WIDTH + GAIN]
  return max(abs(gain), gain + 2 * stored[2 * arm + LOSSES])
end

-- Credits a change in a decision's absolute gain and in its loss, both as of the last update.
function blocks.credit(stored, arm, size, loss, decided_at)
  local at, block = 2 * arm, stored[COUNT]
  while block > 1 and decided_at < stored[4 * block + BEGAN] do block = block - 1 end
  if block < stored[COUNT] then
    stored[4 * block + SIZE] = stored[4 * block + SIZE] + size
    stored[at + SIZE_SEEN] = stored[at + SIZE_SEEN] + size
    stored.dirty[2 * block + 1] = true
  elseif loss == 0 then
    return
  end
  stored[at + LOSSES], stored.dirty[HEADER_ROWS + arm] = stored[at + LOSSES] + loss, true
end

-- Arm a's pulls in block b are at (a - 1) * MOST + b.
function blocks.pulls(memory, statistics, rules)
  local pulls = memory("block_pulls:" .. statistics.name, MOST, rules.arms, 0)
  if pulls.settle then
    -- The blocks have moved on since the arm was left out, so all its pulls go to the oldest.
    function pulls.returned(arm)
      if arm > (rules.listed or arm) then return end
      local at = (arm - 1) * MOST
      for b = 1, MOST do pulls[at + b] = 0 end
      pulls[at + 1] = statistics[arm * WIDTH + PULLS] + statistics[arm * WIDTH + SHIFT]
    end
    pulls.settle()
  end
  return pulls
end

-- Brings the blocks up to date, after `decayed` has been applied to the statistics. Returns them
-- as plain lists, which `save` takes back.
function blocks.update(stored, pulls, statistics, arms, decayed)
  local count = max(stored[COUNT], 1)
  local began, sizes, levels, totals, arm_sizes = {}, {}, {}, {}, {}
  for b = 1, count do
    began[b], sizes[b] = stored[4 * b + BEGAN], stored[4 * b + SIZE] * decayed
    levels[b], totals[b] = stored[COUNT] > 0 and stored[4 * b + LEVEL] or 1, 0
  end
  local unseen = 0
  for arm = 1, arms do
    local at, counted = (arm - 1) * MOST, 0
    for b = 1, count do
      local each = pulls[at + b] * decayed
      pulls[at + b], counted, totals[b] = each, counted + each, totals[b] + each
    end
    local fresh = statistics[arm * WIDTH + PULLS] + statistics[arm * WIDTH + SHIFT] - counted
    pulls[at + count] = max(0, pulls[at + count] + fresh)
    stored[2 * arm + LOSSES] = stored[2 * arm + LOSSES] * decayed
    arm_sizes[arm] = blocks.arm_size(stored, statistics, arm)
    unseen = unseen + arm_sizes[arm] - stored[2 * arm + SIZE_SEEN] * decayed
    stored[2 * arm + SIZE_SEEN] = arm_sizes[arm]
  end
  local list = {
    pulls = pulls, began = began, sizes = sizes, levels = levels, arm_sizes = arm_sizes,
  }
  for b = 1, count do
    local recorded = stored[4 * b + BLOCK_PULLS] * decayed
    if abs(totals[b] - recorded) > 1e-6 * (recorded + 1) then
      blocks.restate(list, arms)
      return list
    end
  end
  sizes[count] = sizes[count] + unseen
  for b = 1, count do sizes[b] = max(0, sizes[b]) end
  return list
end

-- An arm has left or come back. Each block keeps its level, and what it paid is restated as what
-- the listed arms would have been paid at that level.
function blocks.restate(list, arms)
  local pulls, sizes, levels = list.pulls, list.sizes, list.levels
  for b = 1, #sizes do sizes[b] = 0 end
  for arm = 1, arms do
    local at, exposure = (arm - 1) * MOST, 0
    for b = 1, #sizes do exposure = exposure + pulls[at + b] * levels[b] end
    if exposure > 0 then
      for b = 1, #sizes do
        sizes[b] = sizes[b] + list.arm_sizes[arm] * pulls[at + b] * levels[b] / exposure
      end
    end
  end
end

local function totals_of(list, arms)
  local pulls, by_block, by_arm = list.pulls, {}, {}
  for b = 1, #list.sizes do by_block[b] = 0 end
  for arm = 1, arms do
    local at, sum = (arm - 1) * MOST, 0
    for b = 1, #by_block do sum, by_block[b] = sum + pulls[at + b], by_block[b] + pulls[at + b] end
    by_arm[arm] = sum
  end
  return by_block, by_arm
end

local ALIKE = 0.01 -- of two blocks with the same split, the smaller are still merged first

-- Merging two blocks loses nothing if they split their traffic alike, or have the same level for
-- good. Returns the first of the two neighbours whose merging would bias the arms least.
local function cheapest_merge(list, arms, by_block, by_arm)
  local pulls, levels, total, since = list.pulls, list.levels, 0, 0
  for b = 1, #by_block do total = total + by_block[b] end
  local best, least = 1, math.huge
  for b = #by_block - 1, 1, -1 do
    local first, second = by_block[b], by_block[b + 1]
    since = since + second
    if b < #by_block - KEPT_APART then
      if first * second == 0 then return b end
      local both = first + second
      local misplaced = ALIKE * (first * second / both) ^ 2 / total
      for arm = 1, arms do
        local at = (arm - 1) * MOST + b
        local moved = (pulls[at] * second - pulls[at + 1] * first) / both
        if moved ~= 0 then misplaced = misplaced + moved * moved / by_arm[arm] end
      end
      local cost = misplaced * ((levels[b] - levels[b + 1]) ^ 2 + both / (since + first))
      if cost < least then best, least = b, cost end
    end
  end
  return best
end

local function merge(list, arms, by_block, b)
  local pulls, levels, count = list.pulls, list.levels, #by_block
  for arm = 1, arms do
    local at = (arm - 1) * MOST
    pulls[at + b] = pulls[at + b] + pulls[at + b + 1]
    for later = at + b + 1, at + count - 1 do pulls[later] = pulls[later + 1] end
    pulls[at + count] = 0
  end
  local both = by_block[b] + by_block[b + 1]
  if both > 0 then levels[b] = (levels[b] * by_block[b] + levels[b + 1] * by_block[b + 1]) / both end
  by_block[b], list.sizes[b] = both, list.sizes[b] + list.sizes[b + 1]
  for _, each in ipairs({ by_block, list.sizes, levels, list.began }) do table.remove(each, b + 1) end
end

-- Stores the list. If `closing`, decisions from `now` on belong to a new block.
function blocks.save(stored, list, arms, now, closing)
  local by_block, by_arm = totals_of(list, arms)
  if closing and by_block[#by_block] > 0 then
    if #by_block == MOST - 1 then
      merge(list, arms, by_block, cheapest_merge(list, arms, by_block, by_arm))
    end
    local new = #by_block + 1
    list.began[new], list.sizes[new], list.levels[new] = now, 0, list.levels[new - 1]
    by_block[new] = 0
  end
  for b = 1, #by_block do
    stored[4 * b + BEGAN], stored[4 * b + SIZE] = list.began[b], list.sizes[b]
    stored[4 * b + LEVEL], stored[4 * b + BLOCK_PULLS] = list.levels[b], by_block[b]
  end
  stored[COUNT], stored[UPDATED_AT], stored[STALENESS], stored[REWARDS_SINCE] = #by_block, now, 0, 0
  for row = 1, HEADER_ROWS + arms do stored.dirty[row] = true end
  for arm = 1, arms do list.pulls.dirty[arm] = true end
end

return blocks
