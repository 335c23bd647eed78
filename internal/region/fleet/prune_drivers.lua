-- Forgets long-silent drivers in one page of the records, at the cursor in ARGV[4].
local page = redis.call('HSCAN', drivers, ARGV[4], 'COUNT', 200)
for i = 1, #page[2], 2 do
  if tonumber(string.match(page[2][i + 1], '^%S+')) < fresh_after - tonumber(memory) then
    redis.call('HDEL', drivers, page[2][i])
  end
end
return page[1]
