-- For each search, takes the nearest available driver out of the free set. ARGV goes
-- on with the search radius, a wider radius, the tenure, and for each search the longitude,
-- the latitude, a count, and that many drivers to pass over. Returns for each the driver,
-- or why there is none: 1 nobody in reach, 2 nobody even within the wider radius,
-- 3 nobody free at all.
local reach, wider, tenure = tonumber(ARGV[4]), ARGV[5], ARGV[6]

local function take(longitude, latitude, passed, count)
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
        if available(driver, tenure) then return driver end
      end
    end
    if #found < count then
      if radius >= reach then
        return #nearest(wider, 1) > 0 and 1 or 2
      end
      radius = math.min(3 * radius, reach)
    end
  end
  return 3
end

local taken, i = {}, 7
while i <= #ARGV do
  local passed, passes = {}, tonumber(ARGV[i + 2])
  for n = 1, passes do passed[ARGV[i + 2 + n]] = true end
  taken[#taken + 1] = take(ARGV[i], ARGV[i + 1], passed, passes + 4)
  i = i + 3 + passes
end
return taken
