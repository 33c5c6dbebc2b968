-- The part of Redis's `struct` library that the scripts use, for fakeredis, which lacks it.
-- Always little-endian: B, H, I3, I4, I6, I8 and d.
local struct, SIZES = {}, { B = 1, H = 2, I3 = 3, I4 = 4, I6 = 6, I8 = 8 }

local function bytes(number, size)
  local parts = {}
  for i = 1, size do parts[i], number = number % 256, math.floor(number / 256) end
  return string.char(unpack(parts))
end

local function whole(text, at, size)
  local number = 0
  for i = at + size - 1, at, -1 do number = number * 256 + string.byte(text, i) end
  return number
end

local function pack_double(value)
  local sign, exponent = (value < 0 or 1 / value < 0) and 2048 or 0, 0
  local fraction
  value = math.abs(value)
  if value ~= value or value == math.huge then
    fraction, exponent = value == value and 0 or 2 ^ 51, 2047
  elseif value >= 2 ^ -1022 then
    fraction, exponent = math.frexp(value)
    fraction, exponent = (fraction * 2 - 1) * 2 ^ 52, exponent + 1022
  else
    fraction = math.ldexp(value, 1074)
  end
  return bytes(fraction, 6) .. bytes(math.floor(fraction / 2 ^ 48) + (sign + exponent) * 16, 2)
end

local function unpack_double(text, at)
  local top = whole(text, at + 6, 2)
  local fraction, exponent = whole(text, at, 6) + top % 16 * 2 ^ 48, math.floor(top / 16) % 2048
  local value = math.ldexp(fraction + (exponent > 0 and 2 ^ 52 or 0), math.max(exponent, 1) - 1075)
  if exponent == 2047 then value = fraction == 0 and math.huge or 0 / 0 end
  return top >= 32768 and -value or value
end

function struct.pack(format, ...)
  local values, parts = { ... }, {}
  for code in string.gmatch(format, "%a%d?") do
    local value = values[#parts + 1]
    parts[#parts + 1] = code == "d" and pack_double(value) or bytes(value, SIZES[code])
  end
  return table.concat(parts)
end

function struct.unpack(format, text, at)
  local values = {}
  at = at or 1
  for code in string.gmatch(format, "%a%d?") do
    values[#values + 1] = code == "d" and unpack_double(text, at) or whole(text, at, SIZES[code])
    at = at + (SIZES[code] or 8)
  end
  values[#values + 1] = at
  return unpack(values)
end
