-- Replaces drivers' records by compare-and-set. ARGV goes on with 1 if the drivers were
-- available before, and for each with the ID, the expected record, the new one, and the
-- position's score in a geo set, which is empty unless the driver is free. Returns how many
-- came free, and then the place in ARGV's order of each whose record was not as expected.
local argv, ids = ARGV, {}
for n = 1, (#argv - 4) / 4 do ids[n] = argv[4 * n + 1] end
local stored = redis.call('HMGET', drivers, unpack(ids))
-- Whoever was available is in the free set, but for a release that got lost.
local were_available = argv[4] == '1'
local is_joining = were_available and redis.call('EXISTS', joining) == 1 and redis.call('ZMSCORE', joining, unpack(ids)) or {}

-- This loop limits the rate of heartbeats, so it calls nothing for a usual one.
local result, records, moved, new, r, m = {0}, {}, {}, {}, 0, 0
for n = 1, #ids do
  local driver, before, record, score = ids[n], stored[n] or '', argv[4 * n + 3], argv[4 * n + 4]
  if before ~= argv[4 * n + 2] and before ~= record then -- the second: after a lost reply
    append(result, n)
  else
    records[r + 1], records[r + 2], r = driver, record, r + 2
    if were_available and not is_joining[n] then
      moved[m + 1], moved[m + 2], m = score, driver, m + 2
    elseif score ~= '' then
      append(new, score, driver)
    end
  end
end
if r > 0 then
  redis.call('HSET', drivers, unpack(records))
  redis.call('PEXPIRE', drivers, memory)
end
result[1] = add('ZADD', free, moved) + add('ZADD', joining, new)
return result
