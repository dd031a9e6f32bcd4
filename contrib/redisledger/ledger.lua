-- Claims and settles slots. docs/processes.md describes the layout. Times are in
-- milliseconds on Redis's clock. Every action is safe to repeat, since a client
-- resends a script whose reply was lost.
--
-- KEYS: the application bucket's slots and state, then the method bucket's.
-- ARGV: the action, the request's ID, each bucket's limits, then the action's own.
local action, id = ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local buckets = {}
for i = 1, 2 do
  local b = { slots = KEYS[2 * i - 1], state = KEYS[2 * i], windows = {}, longest = 0 }
  local given = ARGV[2 + i]
  if action == 'settle' and given ~= '' then
    redis.call('HSET', b.state, 'limits', given)
  end
  local state = redis.call('HMGET', b.state, 'limits', 'paused_until', 'burst', 'burst_until')
  b.paused_until = tonumber(state[2]) or 0
  b.burst = now < (tonumber(state[4]) or 0) and tonumber(state[3]) or 0
  -- A new process only has a guess, so limits that a reply gave come first.
  for limit, seconds in string.gmatch(state[1] or given, '(%d+):(%d+)') do
    table.insert(b.windows, { limit = tonumber(limit), span = seconds * 1000 })
    b.longest = math.max(b.longest, seconds * 1000)
  end
  buckets[i] = b
end

-- Records when the request ends, and keeps the keys for as long as that matters.
local function hold(b, ends_at)
  redis.call('ZADD', b.slots, ends_at, id)
  redis.call('HSETNX', b.state, 'since', now)
  local ttl = math.max(ends_at + b.longest, b.paused_until) - now
  ttl = math.max(ttl, redis.call('PTTL', b.state), 1)
  redis.call('PEXPIRE', b.slots, ttl)
  redis.call('PEXPIRE', b.state, ttl)
end

if action == 'cancel' then
  for _, b in ipairs(buckets) do
    redis.call('ZREM', b.slots, id)
  end
  return 0
end

if action == 'settle' then
  local ends_in = tonumber(ARGV[5])
  for i, b in ipairs(buckets) do
    local pause = tonumber(ARGV[5 + i])
    if pause > 0 and now + pause > b.paused_until then
      b.paused_until = now + pause
      redis.call('HSET', b.state, 'paused_until', b.paused_until)
    end
    hold(b, now + 1 + ends_in) -- now was rounded down
  end
  return 0
end

-- A claim. It returns 0 if it has its slots, and otherwise how long to wait.
if redis.call('ZSCORE', buckets[1].slots, id) then
  return 0
end
local lease, burst = tonumber(ARGV[5]), tonumber(ARGV[6]) -- burst is 0 for a normal request

-- Returns when a window will hold fewer than n requests.
local function room_at(b, w, n)
  local ends_at = tonumber(redis.call('ZREVRANGE', b.slots, n - 1, n - 1, 'WITHSCORES')[2])
  -- A time that is still to come is only a lease, and its request may end at any moment.
  return ends_at and math.min(ends_at, now + 1) + w.span or now
end

-- Normal requests leave some slots for urgent ones: free, or freeing within the
-- grace. This log rolls, so unlike in a fixed window they never get that room
-- back. It is therefore small: what a production key frees within the grace, and
-- for known bursts up to twice that, or 8 slots of a small window.
local grace = 250
local function headroom(b, w)
  local wanted = math.min(2 * b.burst, math.max(0.05 * w.limit, 8))
  return math.floor(math.min(math.max(wanted, math.min(0.025 * w.limit, 12)), w.limit / 5))
end

local free_at = now
for _, b in ipairs(buckets) do
  free_at = math.max(free_at, b.paused_until)
  redis.call('ZREMRANGEBYSCORE', b.slots, '-inf', now - b.longest)
  for _, w in ipairs(b.windows) do
    free_at = math.max(free_at, room_at(b, w, w.limit))
    if burst == 0 then
      free_at = math.max(free_at, room_at(b, w, w.limit - headroom(b, w)) - grace)
      -- After a burst, no slot frees for a long time. A tenth of the window then lasts until one does.
      free_at = math.max(free_at, room_at(b, w, w.limit - math.floor(w.limit / 10)) - math.floor(w.span / 5))
    end
  end
end
if free_at > now then
  return free_at - now
end

local burst_memory = 3600 * 1000
for _, b in ipairs(buckets) do
  if burst > 0 and burst >= b.burst then
    redis.call('HSET', b.state, 'burst', burst, 'burst_until', now + burst_memory)
  end
  hold(b, now + lease)
end
return 0
