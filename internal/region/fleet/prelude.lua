-- Every script works on one pool: a city's drivers of one vehicle type.
local drivers = KEYS[1] -- hash: driver -> record, as in record.go
local types = KEYS[2]   -- set: the city's vehicle types that may have free drivers
local free = KEYS[3]    -- geo set: the pool's drivers who may be free
local joining = KEYS[4] -- geo set: those who came free since the matcher's round began
local vehicle, fresh_after, retention = ARGV[1], tonumber(ARGV[2]), ARGV[3]

-- Only these two functions know the layout of a record, which record.go describes.
local function heard_at(record) return tonumber(string.match(record, '^%S+')) end

-- Returns the time of the fix, its longitude and latitude, its tenure, and the vehicle type.
local function fields_of(record)
  return string.match(record, '^%S+ (%S+) (%S+) (%S+) [^, ]+,?([^, ]*)%S* (%S+)$')
end

-- Members of a geo set cannot expire, so every reader of one checks them with this. It
-- returns the position of a driver who is online, still of this vehicle type, and has a
-- fresh fix. If a tenure is given, the fix must not have been reported under another.
local function available(driver, tenure)
  local record = redis.call('HGET', drivers, driver)
  if not record then return nil end
  local fixed_at, longitude, latitude, fix_tenure, vehicle_type = fields_of(record)
  if vehicle_type ~= vehicle or tonumber(fixed_at) <= fresh_after then return nil end
  if tenure and fix_tenure ~= '' and fix_tenure ~= tenure then return nil end
  return longitude, latitude
end

local function append(list, a, b, c)
  local n = #list
  list[n + 1], list[n + 2], list[n + 3] = a, b, c
end

-- Puts drivers in a geo set by ZADD or GEOADD, and returns how many were not there.
-- Those who come free go in joining, and wait for the next round: this one may have
-- passed older bookings that they could serve.
local function add(command, set, arguments)
  if #arguments == 0 then return 0 end
  local added = redis.call(command, set, unpack(arguments))
  redis.call('PEXPIRE', set, retention)
  redis.call('SADD', types, vehicle)
  redis.call('PEXPIRE', types, retention)
  return added
end

