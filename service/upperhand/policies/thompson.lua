-- Thompson sampling: the highest draw from Beta(1 + wins, 1 + losses).
-- A reward between the bounds is that fraction of a win. No reward in the range varies more than
-- a coin with the same mean, so the posterior is never too sure.
--
-- A pending pull counts as what the arm is expected to pay, so it narrows the draw but does not
-- lower it.
local S = require("policies.shared.statistics")
local rewards = require("policies.shared.reward_shape")
local WIDTH, PULLS, PENDING, GAIN = S.WIDTH, S.PULLS, S.PENDING, S.GAIN
local exp, log, sqrt = math.exp, math.log, math.sqrt
local LOG4, LOG5 = log(4), log(5)

-- Cheng's rejection method BB, for 1 < a <= b. Returns w, where w / (b + w) is Beta(a, b).
local function cheng(a, b, random)
  local both = a + b
  local step = sqrt((both - 2) / (2 * a * b - both))
  local slope = a + 1 / step
  while true do
    local u = random()
    if u > 0 and u < 1 then
      local v = step * log(u / (1 - u))
      local w, z, r = a * exp(v), u * u * random(), slope * v - LOG4
      if a + r - w + 1 + LOG5 >= 5 * z or r + both * log(both / (b + w)) >= log(z) then return w end
    end
  end
end

local function beta(a, b, random)
  if a <= 1 + 1e-9 then return 1 - random() ^ (1 / b) end
  if b <= 1 + 1e-9 then return random() ^ (1 / a) end
  if a <= b then
    local w = cheng(a, b, random)
    return w / (b + w)
  end
  return a / (a + cheng(b, a, random))
end

-- Among very many arms one pull changes little, so the posteriors serve this many selects.
local REUSES = 16

local function wear() return 1 / REUSES end

return function(rules, random)
  local low, range = rules.min - rules.default, rules.max - rules.min
  local alphas, betas = table.new(4, 0), table.new(4, 0) -- the posteriors, by place

  local function update(evidence, candidates)
    local t = evidence[S.TOTAL_PULLS]
    local pooled = math.min(math.max((evidence[S.TOTAL_GAIN] - low * t) / range, 0), t)
    local p = (pooled + 0.5) / (t + 1)
    local span = 1 / (p * (1 - p))
    for i = 1, #candidates do
      local at = candidates[i] * WIDTH
      local n, pending = evidence[at + PULLS], evidence[at + PENDING]
      local wins = (evidence[at + GAIN] - low * n) / range
      if wins < 0 then wins = 0 elseif wins > n then wins = n end
      if pending > 0 then
        local expected = (wins + span * rewards.prior_mean(p, span, pending)) / (n + span)
        wins, n = wins + pending * expected, n + pending
      end
      alphas[i], betas[i] = 1 + wins, 1 + n - wins
    end
  end

  local function score(evidence, candidates, scores)
    if evidence then update(evidence, candidates) end
    for i = 1, #candidates do scores[i] = beta(alphas[i], betas[i], random) end
  end

  return {
    score = score, random_scores = true, sees_pending = true,
    wear = rules.arms > S.MANY_ARMS and wear,
  }
end
