-- Ends the claim in KEYS[5] unless it is a successor's. ARGV goes on with the
-- driver, the booking, and 1 if the driver is to be free again.
local driver = ARGV[4]
local holder = redis.call('GET', KEYS[5])
if holder and holder ~= ARGV[5] then return 0 end
redis.call('DEL', KEYS[5])
local longitude, latitude = available(driver)
if ARGV[6] ~= '1' or not longitude then return 0 end
return make_free({driver}, {longitude}, {latitude})
