-- Evidence that is right about rewards still on their way, and about rates that move for all arms.
--
-- A pull counts as exposure only as far as other pulls made at that time have paid (levels.lua).
-- The rest of it is pending. The fit is redone now and then; in between, a new pull counts as the
-- latest ones did, so a select reads one number an arm.
local S = require("policies.shared.statistics")
local WIDTH, PULLS, GAIN, SQUARES, SHIFT = S.WIDTH, S.PULLS, S.GAIN, S.SQUARES, S.SHIFT
local PENDING, CLOCK, TOTAL_PULLS = S.PENDING, S.CLOCK, S.TOTAL_PULLS
local abs, max, min, sqrt = math.abs, math.max, math.min, math.sqrt

-- The table "exposure". An arm's exposure is its offset plus LEVEL times its pulls.
local DUE, PULLED_AT, LEVEL, PRIOR_LEVEL, TOTAL_OFFSET = 1, 2, 3, 4, 5
local FITTED_CLOCK, DECAY_STEPS, SWING = 6, 7, 8
local HEADER_ROWS = 8 -- a row is one cell, so an arm's offset is at HEADER_ROWS + arm

-- A fit is redone before new pulls, or late rewards, can move a mean by this many standard errors.
local PULLS_ERROR = 0.5
local REWARDS_ERROR = 0.3
local LEAST_GROWTH = 0.005 -- of traffic between fits, where rewards are so steady that this is more
local IDLE_GROWTH = 0.1 -- the same before any gain, when there is nothing to fit
local FEWEST_PULLS = 8
local CALLS_PER_ARM, FREE_ARMS = 2, 8 -- between fits, so that their cost a call has a bound

-- While only the leader is served, its breaking looks like rewards that are late for everyone. So
-- as traffic goes unpaid, up to this share of decisions is spread evenly, to tell the two apart.
local RECHECK = 0.15

return function(rules, memory, priors)
  local opened, calls_between = {}, CALLS_PER_ARM * max(0, rules.arms - FREE_ARMS)
  local source, prior_pulls = {}, 0
  for _, pulls in ipairs(rules.prior_pulls or {}) do prior_pulls = prior_pulls + pulls end

  local function open(statistics)
    local fit = memory("exposure:" .. statistics.name, 1, HEADER_ROWS + rules.arms, HEADER_ROWS)
    if fit.settle then
      function fit.returned(arm)
        if arm <= (rules.listed or arm) then fit[DUE], fit.dirty[1] = 0, true end
      end
      fit.settle()
    end
    opened[statistics] = fit
    return fit
  end

  local function refit(fit, statistics, now)
    local closing = now > fit[PULLED_AT]
    local new = require("policies.shared.refit")(
      statistics, rules, memory, priors(statistics, now), now, closing
    )
    local pulls, exposure, t = 0, 0, statistics[TOTAL_PULLS]
    for arm, n in ipairs(new.pulls) do
      pulls, exposure = pulls + n, exposure + new.exposure[arm]
      fit[HEADER_ROWS + arm] = new.exposure[arm] - new.level * n
    end
    -- The header also counts the arms that were left out, here at the same rate as the others.
    fit[TOTAL_OFFSET] = pulls > 0 and (exposure / pulls - new.level) * t or 0
    local interval = IDLE_GROWTH * t
    if new.span then interval = max(PULLS_ERROR * sqrt(t * new.span), LEAST_GROWTH * t) end
    fit[DUE] = statistics[CLOCK] + max(interval, calls_between, FEWEST_PULLS)
    fit[LEVEL], fit[PRIOR_LEVEL], fit[SWING] = new.level, new.prior_level, new.swing
    fit[FITTED_CLOCK], fit[DECAY_STEPS] = statistics[CLOCK], statistics[S.DECAY_STEPS]
    for row = 1, HEADER_ROWS + rules.arms do fit.dirty[row] = true end
  end

  -- Call before each pull. Blocks are told apart by time, so none ends amid pulls of one instant.
  function source.prepare(statistics, now)
    local fit = opened[statistics] or open(statistics)
    if statistics[CLOCK] >= fit[DUE] or statistics[S.DECAY_STEPS] ~= fit[DECAY_STEPS] then
      refit(fit, statistics, now)
    end
    if now > fit[PULLED_AT] then fit[PULLED_AT], fit.dirty[PULLED_AT] = now, true end
  end

  -- Fills `view` from `counts`, which are the statistics or a part of them.
  function source.fill(view, statistics, counts, candidates)
    local fit = opened[statistics]
    local level = fit[LEVEL]
    for i = 1, #candidates do
      local arm = candidates[i]
      local at = arm * WIDTH
      local n = statistics[at + PULLS] + statistics[at + SHIFT]
      local exposure = fit[HEADER_ROWS + arm] + level * n
      if counts ~= statistics then
        exposure, n = n > 0 and exposure * counts[at + PULLS] / n or 0, counts[at + PULLS]
      end
      if exposure < 0 then exposure = 0 end
      local gain, squares = at + GAIN, at + SQUARES
      view[at + PULLS] = exposure
      if n > exposure then view[at + PENDING] = n - exposure else view[at + PENDING] = 0 end
      view[gain], view[squares] = counts[gain], counts[squares]
    end
    local t = statistics[TOTAL_PULLS]
    view[TOTAL_PULLS] = max(0, fit[TOTAL_OFFSET] + level * t)
    view[S.TOTAL_PENDING] = max(0, t - view[TOTAL_PULLS])
    view.swing = fit[SWING]
    local unpaid = t > 0 and view[S.TOTAL_PENDING] / (t + prior_pulls) or 0
    view.recheck = RECHECK * max(0, 1 - level) * unpaid * unpaid
    if rules.half_life > 0 and level < 1 then
      -- A half-life says that the best arm changes. The latest pulls paying at a part of the usual
      -- level, rather than not yet at all, is then a sign that it has.
      local partly = 4 * level * (1 - level)
      view.recheck = max(view.recheck, RECHECK * partly * partly)
    end
    return fit[PRIOR_LEVEL]
  end

  -- Call after the statistics have counted, with this `weight`, a gain that was `earlier`.
  function source.credit(statistics, arm, gain, earlier, weight, decided_at)
    local blocks = require("policies.shared.blocks")
    local fit = opened[statistics] or open(statistics)
    local stored = blocks.open(memory, statistics, rules.arms)
    local fitted_at = stored[blocks.UPDATED_AT]
    if weight > 0 and S.has_decayed(statistics) then
      local since = require("policies.shared.decay").weight(statistics, fitted_at)
      weight = since > 0 and weight / since or 0
    end
    local size, loss = abs(gain) - abs(earlier), max(0, -gain) - max(0, -earlier)
    blocks.credit(stored, arm, weight * size, weight * loss, decided_at)

    -- The fit expects a prompt reward as far as the open block's level says.
    local surprise = abs(size) * (decided_at <= fitted_at and 1 or max(0, 1 - fit[LEVEL]))
    local squares = statistics[arm * WIDTH + SQUARES]
    if surprise == 0 or squares <= 0 then return end
    local staleness = stored[blocks.STALENESS] + surprise / sqrt(squares)
    local rewards = stored[blocks.REWARDS_SINCE] + 1
    stored[blocks.STALENESS], stored[blocks.REWARDS_SINCE], stored.dirty[2] = staleness, rewards, true
    if staleness > REWARDS_ERROR then
      fit[DUE], fit.dirty[1] = min(fit[DUE], fit[FITTED_CLOCK] + calls_between - rewards), true
    end
  end

  return source
end
