-- What Redis is to the service: somewhere for a learner to keep its numbers. Returns a new,
-- empty memory(name, width, rows).
return function()
  local tables = {}
  return function(name, width, rows)
    local values = tables[name]
    if not values then
      values = { dirty = {}, size = 0 }
      tables[name] = values
    end
    if values.size < width * rows then
      for i = values.size + 1, width * rows do values[i] = 0 end
      values.size = width * rows
    end
    return values
  end
end
