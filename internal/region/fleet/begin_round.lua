-- Moves up to ARGV[4] joining drivers to the free set. Returns how many are free,
-- and how many are still joining.
local popped = redis.call('ZPOPMIN', joining, ARGV[4])
for i = 1, #popped, 2 do
  popped[i], popped[i + 1] = popped[i + 1], popped[i]
end
if #popped > 0 then
  redis.call('ZADD', free, unpack(popped))
  redis.call('PEXPIRE', free, retention)
end
return {redis.call('ZCARD', free), redis.call('ZCARD', joining)}
