-- Finds the faults of an RE2 pattern that show in its syntax, such as what only PCRE has.
-- It never refuses a pattern that RE2 takes. The runner's RE2 has the last word on the rest.
local tonumber = tonumber

local MAX_REPEAT = 1000

local _M = {}


-- Each of these takes the position of a construct's first byte, and returns the one after its
-- last, or nil and a fault.
local function escape(pattern, at, is_in_class)
    local after = pattern:match("^0[0-7]?[0-7]?()", at + 1)
                  or pattern:match("^[1-7][0-7][0-7]?()", at + 1)
                  or pattern:match("^x%x%x()", at + 1)
                  or pattern:match("^[xpP]{[^}]+}()", at + 1)
                  or pattern:match("^[pP]%u()", at + 1)
                  or pattern:match("^[adfnrstvwDSW]()", at + 1)
                  or pattern:match("^[^%w\128-\255]()", at + 1)
                  or not is_in_class and pattern:match("^[bzABC]()", at + 1)
    return after or nil, "invalid escape sequence"
end


local function class(pattern, at)
    at = pattern:match("^%[%^?%]?()", at)
    while pattern:sub(at, at) ~= "]" do
        local err = "missing ]"
        if pattern:sub(at, at) == "\\" then
            at, err = escape(pattern, at, true)
        else
            at = pattern:match("^%[:%^?%l+:%]()", at) or pattern:match("^.()", at)
        end
        if not at then
            return nil, err
        end
    end
    return at + 1
end


local function repetition(pattern, at)
    local after = pattern:match("^[*+?]%??()", at)
    if after then
        return after
    end
    local least, most
    least, most, after = pattern:match("^{(%d+),?(%d*)}%??()", at)
    if not after or least:find("^0%d") or most:find("^0%d") or #least > 8 or #most > 8 then
        return nil  -- the brace stands for itself
    end
    least, most = tonumber(least), tonumber(most) or tonumber(least)
    return after, (most < least or most > MAX_REPEAT) and "invalid repetition size" or nil
end


local function opening(pattern, at)
    if pattern:sub(at + 1, at + 1) ~= "?" then
        return at + 1
    end
    return pattern:match("^%(%?P?<[%w_\128-\255]+>()", at)
           or pattern:match("^%(%?[imsU-]*:()", at), "invalid perl operator"
end


-- What is wrong with `pattern`, or nil.
function _M.fault(pattern)
    local at, depth, has_operand, was_repeated = 1, 0, false, false
    while at <= #pattern do
        local char = pattern:sub(at, at)
        local after, err = repetition(pattern, at)
        local is_repeat = after ~= nil
        if is_repeat then
            err = was_repeated and "bad repetition operator" or err
                  or not has_operand and "no argument for repetition operator"
            after = not err and after
        elseif pattern:find("^%(%?[imsU-]*%)", at) then
            after = pattern:match("%)()", at)
        elseif char == "(" then
            after, err = opening(pattern, at)
            depth, has_operand = depth + 1, false
        elseif char == ")" then
            after, err = depth > 0 and at + 1, "unexpected )"
            depth, has_operand = depth - 1, true
        elseif pattern:find("^\\Q", at) then
            after, has_operand = pattern:match("\\E()", at + 2) or #pattern + 1, true
        elseif char == "\\" or char == "[" then
            after, err = (char == "[" and class or escape)(pattern, at)
            has_operand = true
        else
            after, has_operand = at + 1, char ~= "|"
        end
        if not after then
            return err
        end
        at, was_repeated = after, is_repeat
    end
    return depth > 0 and "missing )" or nil
end


return _M
