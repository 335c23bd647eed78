-- Stores heartbeats. ARGV goes on with the time, and then for each driver: the
-- ID, when the position was recorded, longitude, latitude, heading, and 1 if free.
local heard = ARGV[4]
local ids = {}
for i = 5, #ARGV, 6 do ids[#ids + 1] = ARGV[i] end
local stored = redis.call('HMGET', drivers, unpack(ids))

local latest, records, idle, longitudes, latitudes = {}, {}, {}, {}, {}
for n, driver in ipairs(ids) do
  local i = 6 * n - 1
  local recorded, longitude, latitude, heading = ARGV[i + 1], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4]
  local before = latest[driver] or stored[n]
  if before and tonumber(string.match(before, '^%S+ (%S+)')) > tonumber(recorded) then
    recorded, longitude, latitude, heading = string.match(before, '^%S+ (%S+) (%S+) (%S+) (%S+)')
  end
  latest[driver] = table.concat({heard, recorded, longitude, latitude, heading, vehicle}, ' ')
  records[2 * n - 1], records[2 * n] = driver, latest[driver]
  if ARGV[i + 5] == '1' then
    local k = #idle + 1
    idle[k], longitudes[k], latitudes[k] = driver, longitude, latitude
  end
end
redis.call('HSET', drivers, unpack(records))
redis.call('PEXPIRE', drivers, memory)
return make_free(idle, longitudes, latitudes)
