-- Takes the driver in ARGV[4] out of every pool, by giving the record no type.
local record = redis.call('HGET', drivers, ARGV[4])
if record then
  redis.call('HSET', drivers, ARGV[4], string.match(record, '^(.* )') .. '!')
end
return 0
