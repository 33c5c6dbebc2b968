-- With hundreds of arms, scoring them all is most of a select's work, and one pull changes one
-- score. So selects look only at the arms that came out highest in the latest full scoring,
-- until those have fallen below the best of the rest.
local S = require("policies.shared.statistics")
local WIDTH, LAST_PULL = S.WIDTH, S.LAST_PULL

local SIZE = 24 -- arms: about where rescoring the list costs as much as renewing it does
local USES = 32 -- selects; the scores left out creep up as traffic grows

-- The list has the highest-scoring candidates, the least recently pulled first among equals.
-- It also has `cutoff`, the highest score left out; `whole` and `out_of`, the candidates and their
-- number; `uses`, the selects that it may still serve; and `place_of`, by arm.
return function(candidates, scores, statistics)
  local list, kept, pulled, size = {}, {}, {}, 0
  local least, latest = -math.huge, math.huge
  for i = 1, #candidates do
    local score = scores[i]
    if score >= least then
      local last = statistics[candidates[i] * WIDTH + LAST_PULL]
      if score > least or last < latest then
        if size <= SIZE then size = size + 1 end
        local at = size
        for above = size - 1, 1, -1 do
          local other, its_last = kept[above], pulled[above]
          if other > score or other == score and its_last <= last then break end
          list[at], kept[at], pulled[at] = list[above], other, its_last
          at = above
        end
        list[at], kept[at], pulled[at] = candidates[i], score, last
        if size > SIZE then least, latest = kept[size], pulled[size] end
      end
    end
  end
  list[size] = nil
  list.cutoff, list.whole, list.out_of, list.uses = kept[size], candidates, #candidates, USES
  list.place_of = {}
  for place, arm in ipairs(list) do list.place_of[arm] = place end
  return list
end
