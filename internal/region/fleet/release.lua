-- Ends the claims in KEYS[5] and on, except those that another booking now holds. ARGV goes
-- on, for each, with the driver, the booking, and 1 if the driver is to be free again.
-- Returns how many came free.
local freed, at = {}, 4
for k = 5, #KEYS do
  local driver, booking, is_free = unpack(ARGV, at, at + 2)
  at = at + 3
  local holder = redis.call('GET', KEYS[k])
  if not holder or holder == booking then
    redis.call('DEL', KEYS[k])
    local longitude, latitude = available(driver)
    if is_free == '1' and longitude then append(freed, longitude, latitude, driver) end
  end
end
return add('GEOADD', joining, freed)
