-- The log phase: tells the runner what became of a plan.
local outbox = require("system_one.outbox")

local ngx = ngx
local tonumber = tonumber
local type = type

local _M = {}


local function stock_count(ctx, name)
    local count = ctx.ai_token_usage and ctx.ai_token_usage[name]
    return type(count) == "number" and count > 0 and count < 2^31 and count % 1 == 0 and count
           or nil
end


function _M.add(ctx)
    local this = ctx.system_one
    local attempt, plan = this.attempt, this.plan
    if not attempt then
        return  -- no instance was called
    end

    local has_answered = not attempt.why and (attempt.is_stream or attempt.status < 400)
    local outcome = has_answered and attempt.receipt or {}
    outcome.ticket = plan.ticket or ""
    outcome.instance, outcome.status, outcome.failed = attempt.name, attempt.status, this.failed
    outcome.stream = has_answered and attempt.is_stream or false
    outcome.duration_ms = (ngx.now() - attempt.began) * 1000
    if has_answered then
        outcome.first_byte_ms = tonumber(ctx.var.llm_time_to_first_token)
        -- APISIX can count for protocols that a receipt does not know.
        outcome.input_tokens = outcome.input_tokens or stock_count(ctx, "prompt_tokens")
        outcome.output_tokens = outcome.output_tokens or stock_count(ctx, "completion_tokens")
    end

    if not plan.ticket then
        return outbox.add_unplanned(this.route, outcome)
    end
    -- Where the next request may depend on the outcome, it goes at once.
    outbox.add_outcome(this.route, outcome, ctx.ai_client_protocol == "openai-responses"
                       or outcome.state_ids or attempt.status ~= 200
                       or attempt.name ~= plan.instances[1])
end


return _M
