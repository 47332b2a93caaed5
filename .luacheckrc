std = "ngx_lua"
max_line_length = 100
unused_args = false
files["lua-overlay/system_one/generated.lua"] = {max_line_length = false}
