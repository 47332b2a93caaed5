-- Tells the runner what became of each plan. The log phase has no sockets, so outcomes wait
-- for a timer, and travel in batches.
local core = require("apisix.core")
local runner = require("system_one.runner")
local trouble = require("system_one.trouble")

local ngx = ngx
local pairs = pairs
local pcall = pcall
local tonumber = tonumber
local type = type

local RESPONSES = "openai-responses"
local BATCH_SECONDS = 0.02
local MAX_BATCH = 200
local MAX_WAITING = 10000
local MAX_FIRST_EVENT_BYTES = 2^20

local queues, waiting = {}, 0  -- lists by route
local is_scheduled = {}  -- by delay
local is_sending, is_overdue = false, false

local _M = {}


local function send(taken)
    for route, list in pairs(taken) do
        for first = 1, #list, MAX_BATCH do
            local batch = {}
            for i = first, first + MAX_BATCH - 1 do
                batch[i - first + 1] = list[i]
            end
            runner.tell(route, {kind = "outcomes"}, core.json.encode(batch))
        end
    end
end


-- One at a time: a frozen runner must not use up the timers, which APISIX's own work needs too.
local function flush(_, delay)
    is_scheduled[delay] = false
    if is_sending then
        is_overdue = true
        return
    end
    local taken, size = queues, waiting
    queues, is_sending, is_overdue = {}, true, false
    local ok, err = pcall(send, taken)
    waiting, is_sending = waiting - size, false
    if not ok then
        core.log.error("system_one: outcomes are lost: ", err)
    end
    if is_overdue and not is_scheduled[0] then
        is_scheduled[0] = ngx.timer.at(0, flush, 0)
    end
end


local function count(value)
    value = tonumber(value)
    return value and value >= 0 and value < 2^31 and value % 1 == 0 and value or nil
end


local function id_of(response)
    local id = type(response) == "table" and response.id
    return type(id) == "string" and #id <= 1024 and not id:find("[^!-~]") and id or false
end


-- Notes the answer's id. A Responses client's next request may name it.
local function see_body(_, ctx, _headers, chunk)
    local this = ctx.system_one
    if this.response_id ~= nil then
        return
    end
    if ctx.ai_client_protocol ~= RESPONSES then
        -- Here it is only logged, which is not worth parsing the answer a second time.
        this.response_id = chunk:sub(1, 512):match('"id": ?"([%w_.:-]+)"') or false
        return
    end
    if not ctx.ai_stream_framing then
        this.response_id = id_of(core.json.decode(chunk))
        return
    end
    local head = (this.head or "") .. chunk
    local data = ("\n" .. head):match("\ndata:([^\n]*)\n")
    if data or #head > MAX_FIRST_EVENT_BYTES then
        local event = core.json.decode(data or "")
        this.response_id, head = id_of(type(event) == "table" and event.response), nil
    end
    this.head = head
end


local WATCHER, NO_CONF = {name = "system_one", lua_body_filter = see_body}, {}


-- Adds a body filter to this request alone. One on the plugin would run for stock routes too.
function _M.watch(ctx)
    local list = ctx.plugins
    if list then
        list[#list + 1], list[#list + 2] = WATCHER, NO_CONF
    end
end


function _M.add(ctx)
    local this = ctx.system_one
    if not (this.instance and ctx.llm_request_start_time) then
        return  -- no instance was called
    end
    if waiting >= MAX_WAITING then
        return trouble.warn(this.route.id, "outcomes are lost", ": the runner takes too few")
    end

    local usage = ctx.ai_token_usage or {}
    local queue = queues[this.route] or {}
    queues[this.route], waiting = queue, waiting + 1
    queue[#queue + 1] = {
        ticket = this.plan.ticket or "",
        instance = this.instance,
        status = this.broken_status or ngx.status,
        failed = this.failed,
        stream = ctx.ai_stream_framing ~= nil,
        first_byte_ms = not this.failure and tonumber(ctx.var.llm_time_to_first_token) or nil,
        duration_ms = (ngx.now() - ctx.llm_request_start_time) * 1000,
        input_tokens = count(usage.prompt_tokens),
        output_tokens = count(usage.completion_tokens),
        response_id = this.response_id or nil,
    }

    -- Where the conversation's next request depends on the outcome, it goes at once.
    local is_news = ctx.ai_client_protocol == RESPONSES or this.instance ~= this.plan.instances[1]
    local delay = (is_news or ngx.worker.exiting()) and 0 or BATCH_SECONDS
    if not is_scheduled[delay] then
        is_scheduled[delay] = ngx.timer.at(delay, flush, delay)
    end
end


return _M
