-- Books and settles slots. docs/redis.md describes the layout. Times are in
-- milliseconds on Redis's clock.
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
  local state = redis.call('HMGET', b.state, 'limits', 'paused_until')
  b.paused_until = tonumber(state[2]) or 0
  -- A new process only has a guess, so limits that a reply gave come first.
  for most, seconds in string.gmatch(state[1] or given, '(%d+):(%d+)') do
    table.insert(b.windows, { most = tonumber(most), span = seconds * 1000 })
    b.longest = math.max(b.longest, seconds * 1000)
  end
  buckets[i] = b
end

-- Records when the request ends, and keeps the keys for as long as that matters.
local function hold(b, ends_at)
  redis.call('ZADD', b.slots, ends_at, id)
  redis.call('HSETNX', b.state, 'since', now)
  local ttl = math.max(ends_at + b.longest, b.paused_until) - now
  ttl = math.max(ttl, redis.call('PTTL', b.state))
  redis.call('PEXPIRE', b.slots, ttl)
  redis.call('PEXPIRE', b.state, ttl)
end

if action == 'void' then
  for _, b in ipairs(buckets) do
    redis.call('ZREM', b.slots, id)
  end
  return {}
end

if action == 'settle' then
  local margin = tonumber(ARGV[5])
  for i, b in ipairs(buckets) do
    local pause = tonumber(ARGV[5 + i])
    if pause > 0 and now + pause > b.paused_until then
      b.paused_until = now + pause
      redis.call('HSET', b.state, 'paused_until', b.paused_until)
    end
    hold(b, now + 1 + margin) -- now was rounded down
  end
  return {}
end

local within, lease = tonumber(ARGV[5]), tonumber(ARGV[6])
local known = true
for _, b in ipairs(buckets) do
  b.free_at = math.max(now, b.paused_until)
  redis.call('ZREMRANGEBYSCORE', b.slots, '-inf', now - b.longest)
  for _, w in ipairs(b.windows) do
    -- A window has room once its limit-th latest request is a span old.
    local ends_at = tonumber(redis.call('ZREVRANGE', b.slots, w.most - 1, w.most - 1, 'WITHSCORES')[2])
    if ends_at and ends_at > now + 1 then
      -- That is only a lease: the request may well end sooner.
      b.free_at, known = math.max(b.free_at, now + w.span), false
    elseif ends_at then
      b.free_at = math.max(b.free_at, ends_at + w.span)
    end
  end
end

-- A booking holds its application slot while it waits, which keeps other
-- operations from it. So a full method may add only this much to the wait.
local longest_hold = 2000
local at = math.max(buckets[1].free_at, buckets[2].free_at)
local booked = known and at - now <= within and at - buckets[1].free_at <= longest_hold
if booked then
  for _, b in ipairs(buckets) do
    hold(b, at + lease)
  end
end
local since = tonumber(redis.call('HGET', buckets[1].state, 'since')) or now
return { booked and 1 or 0, at - now, now - since }
