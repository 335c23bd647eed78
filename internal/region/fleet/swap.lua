-- Replaces drivers' records by compare-and-set. ARGV[4] is 1 if the drivers were available
-- before. ARGV goes on, for each, with the ID, the expected record, the new record, and the
-- position's score in a geo set, which is empty unless the driver is free. Returns how many
-- came free, and then the number, from 1, of each driver whose record was not as expected.
local argv, ids = ARGV, {}
for at = 5, #argv, 4 do ids[#ids + 1] = argv[at] end
local stored = redis.call('HMGET', drivers, unpack(ids))
-- A driver who was available stays in joining, or else goes straight to the free set.
local were_available = argv[4] == '1'
local is_joining = were_available and redis.call('EXISTS', joining) == 1 and redis.call('ZMSCORE', joining, unpack(ids)) or {}

-- This loop limits the rate of heartbeats, so it calls no function for a usual one.
local result, records, to_free, to_joining, records_end, to_free_end = {0}, {}, {}, {}, 0, 0
for n = 1, #ids do
  local at = 4 * n + 1
  local driver, expected, record, score = argv[at], argv[at + 1], argv[at + 2], argv[at + 3]
  local current = stored[n] or ''
  -- The new record is there already if the client repeats a call whose reply was lost.
  if current ~= expected and current ~= record then
    append(result, n)
  else
    records[records_end + 1], records[records_end + 2] = driver, record
    records_end = records_end + 2
    if were_available and not is_joining[n] then
      to_free[to_free_end + 1], to_free[to_free_end + 2] = score, driver
      to_free_end = to_free_end + 2
    elseif score ~= '' then
      append(to_joining, score, driver)
    end
  end
end
if #records > 0 then
  redis.call('HSET', drivers, unpack(records))
  redis.call('PEXPIRE', drivers, retention)
end
result[1] = add('ZADD', free, to_free) + add('ZADD', joining, to_joining)
return result
