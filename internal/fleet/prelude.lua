-- Every script works on one pool: a city's drivers of one vehicle type.
local drivers = KEYS[1] -- hash: driver -> "heard recorded longitude latitude heading type"
local types = KEYS[2]   -- set: the city's vehicle types that may have free drivers
local free = KEYS[3]    -- geo set: the pool's drivers who may be free
local vehicle, fresh_after, memory = ARGV[1], tonumber(ARGV[2]), ARGV[3]

-- Members of a geo set cannot expire, so whoever reads one asks this. It returns
-- the position of a driver who is online, recently heard and still of this type.
local function available(driver)
  local record = redis.call('HGET', drivers, driver)
  if not record then return nil end
  local heard, longitude, latitude, kind = string.match(record, '^(%S+) %S+ (%S+) (%S+) %S+ (%S+)$')
  if kind ~= vehicle or tonumber(heard) <= fresh_after then return nil end
  return longitude, latitude
end

-- Takes longitude, latitude and driver in threes; returns how many were not free before.
local function make_free(positions)
  if #positions == 0 then return 0 end
  local added = redis.call('GEOADD', free, unpack(positions))
  redis.call('SADD', types, vehicle)
  redis.call('PEXPIRE', free, memory)
  redis.call('PEXPIRE', types, memory)
  return added
end

