-- Stores heartbeats. ARGV goes on, for each driver, with the ID, the new record, and
-- the longitude and latitude, which are empty unless the driver is free.
local ids = {}
for i = 4, #ARGV, 4 do ids[i / 4] = ARGV[i] end
local stored = redis.call('HMGET', drivers, unpack(ids))

local function recorded(record) return tonumber(string.match(record, ' (%S+)')) end

local latest, records, idle, longitudes, latitudes = {}, {}, {}, {}, {}
local sub, k = string.sub, 0
for n, driver in ipairs(ids) do
  local record, longitude, latitude = ARGV[4 * n + 1], ARGV[4 * n + 2], ARGV[4 * n + 3]
  local before, is_free = latest[driver] or stored[n], longitude ~= ''
  -- Comparing the times as text is quicker, and nearly always settles it.
  if before and sub(before, 15, 27) > sub(record, 15, 27) and recorded(before) > recorded(record) then
    local position
    position, longitude, latitude = string.match(before, '^%S+( %S+ (%S+) (%S+) %S+ )')
    record = sub(record, 1, 13) .. position .. vehicle
  end
  latest[driver], records[2 * n - 1], records[2 * n] = record, driver, record
  if is_free then
    k = k + 1
    idle[k], longitudes[k], latitudes[k] = driver, longitude, latitude
  end
end
redis.call('HSET', drivers, unpack(records))
redis.call('PEXPIRE', drivers, memory)
return make_free(idle, longitudes, latitudes)
