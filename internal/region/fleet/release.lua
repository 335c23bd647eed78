-- Ends the claims in KEYS[5] and on, but for those that are a successor's. ARGV goes on,
-- for each, with the driver, the booking, and 1 if the driver is to be free again.
local idle = {}
for k = 5, #KEYS do
  local driver, booking, is_free = unpack(ARGV, 3 * k - 11, 3 * k - 9)
  local holder = redis.call('GET', KEYS[k])
  if not holder or holder == booking then
    redis.call('DEL', KEYS[k])
    local longitude, latitude = available(driver)
    if is_free == '1' and longitude then append(idle, longitude, latitude, driver) end
  end
end
return add('GEOADD', joining, idle)
