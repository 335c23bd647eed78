-- Drops unavailable drivers from one page of the free set, at the cursor in ARGV[4].
local page = redis.call('ZSCAN', free, ARGV[4], 'COUNT', 200)
for i = 1, #page[2], 2 do
  if not available(page[2][i]) then redis.call('ZREM', free, page[2][i]) end
end
if redis.call('EXISTS', free, joining) == 0 then redis.call('SREM', types, vehicle) end
return page[1]
