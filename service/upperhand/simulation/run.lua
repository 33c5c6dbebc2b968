-- Plays runs of one policy in one world. runner.py describes the world and reads the results.
local open, new_memory = require("policies.learner").open, require("simulation.memory")
local has_ffi, ffi = pcall(_G.require, "ffi")
local floor, min = math.floor, math.min

-- Numbers come from numpy, a block at a time. LuaJIT reads a block where it lies.
local function refill(stream)
  local block, size = stream.draw(has_ffi)
  stream.values = has_ffi and ffi.cast("double*", block) - 1 or block
  stream.at, stream.size = 0, size
end

local function take(stream)
  if stream.at == stream.size then refill(stream) end
  stream.at = stream.at + 1
  return stream.values[stream.at]
end

local function zeros(size)
  local values = {}
  for i = 1, size do values[i] = 0 end
  return values
end

-- `draws` has a function for each arm model, one for delays, and one for uniform numbers.
return function(rules, world, draws)
  local streams = {}
  for i = 1, #draws do streams[i] = { draw = draws[i], at = 0, size = 0 } end
  local delays, uniform = streams[#streams - 1], streams[#streams]
  local function random() return take(uniform) end

  local arms, default, slots, sampled = rules.arms, rules.default, world.slots, world.sampled
  local delayed, waves, timed = world.delayed, world.waves, world.timed
  local segments, segmented, eligible = world.segments, rules.segments > 0, world.eligible
  local bins = world.bins
  local regrets, rewards, pulls = zeros(bins), zeros(bins), zeros(bins * arms)
  local learner, served, waiting, wave, wave_ends

  local function clock(step) return timed and step or 0 end

  local function report(arm, segment, position, step, reward)
    if sampled then
      if random() >= sampled then return end
    elseif reward == default then
      return -- as clients do that report only conversions
    end
    if not delayed and not waves then
      return learner:learn(arm, segment, position, clock(step), reward, clock(step))
    end
    local due = delayed and step + take(delays) or step
    if due < world.steps then waiting[due] = { arm, segment, position, step, reward, waiting[due] } end
  end

  -- Hands over the rewards that came after the steps from `first` to `last`.
  local function deliver(first, last)
    for due = first, last do
      local news = waiting[due]
      if news then waiting[due] = nil end
      while news do
        learner:learn(news[1], news[2], news[3], clock(news[4]), news[5], clock(last + 1))
        news = news[6]
      end
    end
  end

  local function deliver_before(step)
    if not waves then return deliver(step - 1, step - 1) end
    if step <= wave_ends then return end
    deliver(wave_ends - waves[wave] + 1, wave_ends)
    wave = min(wave + 1, #waves)
    wave_ends = wave_ends + waves[wave]
  end

  local function some_of(candidates)
    local some = {}
    for i = 1, #candidates do
      if random() < eligible then some[#some + 1] = candidates[i] end
    end
    some[1] = some[1] or candidates[floor(random() * #candidates) + 1]
    return some
  end

  -- What the best choice among these arms earns, what an even split does, and the best mean.
  local function benchmarks(means, candidates)
    local sorted, sum, best, even = {}, 0, 0, 0
    for i = 1, #candidates do sorted[i], sum = means[candidates[i]], sum + means[candidates[i]] end
    table.sort(sorted, function(a, b) return a > b end)
    for position = 1, min(#sorted, slots and #slots or 1) do
      local seen = slots and slots[position] or 1
      best, even = best + seen * sorted[position], even + seen * sum / #sorted
    end
    return best, even, sorted[1]
  end

  for _, stretch in ipairs(world.stretches) do
    for _, payouts in ipairs(stretch.by_segment) do
      payouts.best, payouts.even, payouts.top = benchmarks(payouts.means, stretch.candidates)
    end
  end

  local function play(stretch, first, last, bin)
    local regret, earned, baseline, hits, row = 0, 0, 0, 0, (bin - 1) * arms
    for step = first, last do
      if delayed or waves then deliver_before(step) end
      local index = segments > 1 and floor(random() * segments) + 1 or 1
      local payouts, segment = stretch.by_segment[index], segmented and index or 0
      local candidates, means, models = stretch.candidates, payouts.means, payouts.models
      local best, even, top = payouts.best, payouts.even, payouts.top
      if eligible < 1 then
        candidates = some_of(candidates)
        best, even, top = benchmarks(means, candidates)
      end
      local arm
      if slots then
        local ranking = learner:rank(candidates, #slots, segment, clock(step))
        arm, regret = ranking[1], regret + best
        for position = 1, #ranking do
          local shown = ranking[position]
          local reward = random() < slots[position] and take(streams[models[shown]]) or default
          regret, earned = regret - slots[position] * means[shown], earned + reward
          report(shown, segment, position, step, reward)
        end
      else
        arm = learner:choose(candidates, segment, clock(step))
        local reward = take(streams[models[arm]])
        regret, earned = regret + (best - means[arm]), earned + reward
        report(arm, segment, 0, step, reward)
      end
      baseline, pulls[row + arm] = baseline + (best - even), pulls[row + arm] + 1
      if means[arm] == top then hits = hits + 1 else served[arm] = served[arm] + 1 end
    end
    regrets[bin], rewards[bin] = regrets[bin] + regret, rewards[bin] + earned
    return regret, earned, baseline, hits
  end

  local game = { regrets = regrets, rewards = rewards, pulls = pulls }

  -- One run: its regret, reward, an even split's regret, steps on the best arm, and the most
  -- steps that any one arm was wrongly served.
  function game.run(pause)
    learner, served, waiting = open(rules, new_memory(), random), zeros(arms), {}
    wave, wave_ends = 1, waves and waves[1]
    local regret, earned, baseline, hits, wrong, paused = 0, 0, 0, 0, 0, 0
    for _, piece in ipairs(world.pieces) do
      local a, b, c, d = play(world.stretches[piece[1]], piece[2], piece[3], piece[4])
      regret, earned, baseline, hits = regret + a, earned + b, baseline + c, hits + d
      if (piece[3] - paused) * arms > 1e6 or piece[3] == world.steps then
        pause(piece[3] - paused)
        paused = piece[3]
      end
    end
    for arm = 1, arms do wrong = math.max(wrong, served[arm]) end
    return regret, earned, baseline, hits, wrong
  end

  return game
end
