-- Stores heartbeats. ARGV goes on, for each driver, with the ID, the new record, and
-- the position's score in a geo set, which is empty unless the driver is free.
local ids = {}
for i = 4, #ARGV, 3 do ids[(i - 1) / 3] = ARGV[i] end
local stored = redis.call('HMGET', drivers, unpack(ids))
local is_joining = redis.call('EXISTS', joining) == 1 and redis.call('ZMSCORE', joining, unpack(ids)) or {}

local function recorded(record) return tonumber(string.match(record, ' (%S+)')) end

-- This loop limits the rate of heartbeats, so it compares records as text: they begin
-- with two times of 13 digits.
local sub, fresh_text, ending = string.sub, ARGV[2], ' ' .. vehicle
local latest, records, moved, new, late = {}, {}, {}, {}, {}
for n = 1, #ids do
  local driver, record, score = ids[n], ARGV[3 * n + 2], ARGV[3 * n + 3]
  local before = latest[driver] or stored[n]
  if before and sub(before, 15, 27) > sub(record, 15, 27) and recorded(before) > recorded(record) then
    local position, longitude, latitude = string.match(before, '^%S+( %S+ (%S+) (%S+) %S+ )')
    record = sub(record, 1, 13) .. position .. vehicle
    if score ~= '' then append(late, longitude, latitude, driver) end
  elseif score ~= '' then
    -- Whoever was available is in the free set, but for a release that got lost.
    local was_available = stored[n] and stored[n] > fresh_text and sub(stored[n], -#ending) == ending
    append(was_available and not is_joining[n] and moved or new, score, driver)
  end
  latest[driver], records[2 * n - 1], records[2 * n] = record, driver, record
end
redis.call('HSET', drivers, unpack(records))
redis.call('PEXPIRE', drivers, memory)
return add('ZADD', free, moved) + add('GEOADD', joining, late) + add('ZADD', joining, new)
