-- Takes the nearest available driver out of the free set. ARGV goes on with
-- longitude, latitude, the search radius, a wider radius, and drivers to pass over.
-- Returns the driver, or why there is none: 1 nobody in reach, 2 nobody even
-- within the wider radius, 3 nobody free at all.
local longitude, latitude, reach = ARGV[4], ARGV[5], tonumber(ARGV[6])
local passed, count = {}, 4
for i = 8, #ARGV do
  passed[ARGV[i]], count = true, count + 1
end

local function nearest(radius, limit)
  return redis.call('GEORADIUS_RO', free, longitude, latitude, radius, 'm', 'COUNT', limit, 'ASC')
end

-- COUNT does not spare Redis from examining the whole circle, so start small.
local radius = math.min(150, reach)
while redis.call('EXISTS', free) == 1 do
  local found = nearest(radius, count)
  for _, driver in ipairs(found) do
    if not passed[driver] then
      redis.call('ZREM', free, driver)
      if available(driver) then return driver end
    end
  end
  if #found < count then
    if radius >= reach then
      return #nearest(ARGV[7], 1) > 0 and 1 or 2
    end
    radius = math.min(3 * radius, reach)
  end
end
return 3
