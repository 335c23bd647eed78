-- Forgets long-silent drivers in one page of the records, at the cursor in ARGV[4].
local page = redis.call('HSCAN', drivers, ARGV[4], 'COUNT', 200)
for i = 1, #page[2], 2 do
  if heard_at(page[2][i + 1]) < fresh_after - tonumber(retention) then
    redis.call('HDEL', drivers, page[2][i])
  end
end
return page[1]
