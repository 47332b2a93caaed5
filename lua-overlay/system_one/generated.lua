-- Written by `make generate` from the route's Python model. Do not edit.
return require("cjson").decode([==[
{
 "options": {
  "additionalProperties": false,
  "properties": {
   "endpoint": {
    "pattern": "^https?://[^\\s/?#]+([/?]\\S*)?$",
    "type": "string"
   },
   "model": {
    "minLength": 1,
    "type": "string"
   },
   "auth": {
    "additionalProperties": false,
    "properties": {
     "header": {
      "additionalProperties": {
       "type": "string"
      },
      "type": "object"
     },
     "query": {
      "additionalProperties": {
       "type": "string"
      },
      "type": "object"
     }
    },
    "type": "object"
   },
   "instructions": {
    "maxLength": 4096,
    "minLength": 1,
    "type": "string"
   },
   "embeddings": {
    "additionalProperties": false,
    "properties": {
     "provider": {
      "enum": [
       "local",
       "openai",
       "azure-openai"
      ],
      "type": "string"
     },
     "model": {
      "minLength": 1,
      "type": "string"
     },
     "endpoint": {
      "pattern": "^https?://[^\\s/?#]+([/?]\\S*)?$",
      "type": "string"
     },
     "auth": {
      "additionalProperties": false,
      "properties": {
       "header": {
        "additionalProperties": {
         "type": "string"
        },
        "type": "object"
       },
       "query": {
        "additionalProperties": {
         "type": "string"
        },
        "type": "object"
       }
      },
      "type": "object"
     },
     "timeout": {
      "maximum": 600000,
      "minimum": 1,
      "type": "integer"
     },
     "ssl_verify": {
      "type": "boolean"
     },
     "temperature": {
      "exclusiveMinimum": 0,
      "maximum": 100,
      "type": "number"
     }
    },
    "required": [
     "provider"
    ],
    "type": "object"
   },
   "retry_threshold": {
    "maximum": 1,
    "minimum": 0,
    "type": "number"
   },
   "quality": {
    "additionalProperties": false,
    "properties": {
     "version": {
      "const": 1,
      "type": "integer"
     },
     "embeddings": {
      "maxLength": 1000,
      "minLength": 1,
      "type": "string"
     },
     "prompts": {
      "minimum": 1,
      "type": "integer"
     },
     "samples": {
      "items": {
       "type": "integer"
      },
      "maxItems": 64,
      "minItems": 1,
      "type": "array"
     },
     "input_tokens": {
      "minimum": 0,
      "type": "number"
     },
     "instances": {
      "items": {
       "additionalProperties": false,
       "properties": {
        "name": {
         "maxLength": 100,
         "minLength": 1,
         "type": "string"
        },
        "score": {
         "maximum": 1,
         "minimum": 0,
         "type": "number"
        },
        "output_tokens": {
         "minimum": 0,
         "type": "number"
        }
       },
       "required": [
        "name",
        "score",
        "output_tokens"
       ],
       "type": "object"
      },
      "maxItems": 32,
      "minItems": 1,
      "type": "array"
     },
     "trade_offs": {
      "items": {
       "additionalProperties": false,
       "properties": {
        "keep": {
         "maximum": 1,
         "minimum": 0,
         "type": "number"
        },
        "cost_weight": {
         "minimum": 0,
         "type": "number"
        }
       },
       "required": [
        "keep",
        "cost_weight"
       ],
       "type": "object"
      },
      "maxItems": 32,
      "minItems": 1,
      "type": "array"
     },
     "features": {
      "maximum": 32768,
      "minimum": 1,
      "type": "integer"
     },
     "weights": {
      "maxLength": 90000,
      "minLength": 1,
      "type": "string"
     }
    },
    "required": [
     "version",
     "embeddings",
     "prompts",
     "samples",
     "input_tokens",
     "instances",
     "trade_offs",
     "features",
     "weights"
    ],
    "type": "object"
   },
   "keep_quality": {
    "maximum": 1,
    "minimum": 0,
    "type": "number"
   },
   "threshold": {
    "maximum": 1,
    "minimum": 0,
    "type": "number"
   },
   "hybrid_threshold": {
    "maximum": 1,
    "minimum": 0,
    "type": "number"
   },
   "fallback": {
    "maxLength": 100,
    "minLength": 1,
    "type": "string"
   },
   "timeout": {
    "maximum": 60000,
    "minimum": 10,
    "type": "integer"
   },
   "ssl_verify": {
    "type": "boolean"
   },
   "debugging": {
    "type": "boolean"
   },
   "pinning": {
    "anyOf": [
     {
      "type": "boolean"
     },
     {
      "const": "strict",
      "type": "string"
     }
    ]
   },
   "affinity": {
    "enum": [
     "turn",
     "agents",
     "conversation"
    ],
    "type": "string"
   },
   "first_token_timeout": {
    "maximum": 600000,
    "minimum": 1,
    "type": "integer"
   },
   "cooldown": {
    "maximum": 3600,
    "minimum": 0,
    "type": "integer"
   },
   "rules": {
    "items": {
     "additionalProperties": false,
     "properties": {
      "name": {
       "maxLength": 100,
       "minLength": 1,
       "type": "string"
      },
      "when": {
       "additionalProperties": false,
       "properties": {
        "variable": {
         "pattern": "^[A-Za-z_][A-Za-z0-9_.-]*$",
         "type": "string"
        },
        "equals": {
         "maxLength": 1000,
         "minLength": 1,
         "type": "string"
        },
        "text": {
         "maxLength": 4096,
         "minLength": 1,
         "type": "string"
        },
        "side_call": {
         "type": "boolean"
        },
        "min_tokens": {
         "minimum": 1,
         "type": "integer"
        },
        "has_tools": {
         "type": "boolean"
        },
        "has_images": {
         "type": "boolean"
        }
       },
       "type": "object"
      },
      "only": {
       "items": {
        "maxLength": 100,
        "minLength": 1,
        "type": "string"
       },
       "minItems": 1,
       "type": "array"
      },
      "prefer": {
       "maxLength": 100,
       "minLength": 1,
       "type": "string"
      },
      "private": {
       "type": "boolean"
      }
     },
     "required": [
      "name",
      "when"
     ],
     "type": "object"
    },
    "maxItems": 64,
    "type": "array"
   },
   "feedback": {
    "type": "boolean"
   },
   "cache_ttl": {
    "maximum": 86400,
    "minimum": 0,
    "type": "integer"
   },
   "max_prompt_chars": {
    "maximum": 32000,
    "minimum": 64,
    "type": "integer"
   },
   "include_system": {
    "type": "boolean"
   },
   "include_assistant": {
    "type": "boolean"
   },
   "ignore_tags": {
    "items": {
     "pattern": "^[A-Za-z][A-Za-z0-9_.:-]{0,63}$",
     "type": "string"
    },
    "maxItems": 32,
    "type": "array"
   },
   "groups": {
    "additionalProperties": {
     "additionalProperties": false,
     "properties": {
      "description": {
       "maxLength": 4096,
       "minLength": 1,
       "type": "string"
      },
      "instances": {
       "items": {
        "maxLength": 100,
        "minLength": 1,
        "type": "string"
       },
       "minItems": 1,
       "type": "array"
      },
      "instructions": {
       "maxLength": 4096,
       "minLength": 1,
       "type": "string"
      }
     },
     "required": [
      "description",
      "instances"
     ],
     "type": "object"
    },
    "propertyNames": {
     "maxLength": 100,
     "minLength": 1
    },
    "type": "object"
   },
   "cost_preference": {
    "maximum": 1,
    "minimum": 0,
    "type": "number"
   },
   "max_cost": {
    "minimum": 0,
    "type": "number"
   },
   "max_latency": {
    "maximum": 600000,
    "minimum": 1,
    "type": "integer"
   },
   "top_k": {
    "maximum": 255,
    "minimum": 1,
    "type": "integer"
   },
   "tier_variable": {
    "pattern": "^[A-Za-z_][A-Za-z0-9_.-]*$",
    "type": "string"
   },
   "default_tier": {
    "maxLength": 100,
    "minLength": 1,
    "type": "string"
   },
   "tiers": {
    "additionalProperties": {
     "additionalProperties": false,
     "properties": {
      "instances": {
       "items": {
        "maxLength": 100,
        "minLength": 1,
        "type": "string"
       },
       "minItems": 1,
       "type": "array"
      },
      "cost_preference": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "keep_quality": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "max_cost": {
       "minimum": 0,
       "type": "number"
      },
      "max_latency": {
       "maximum": 600000,
       "minimum": 1,
       "type": "integer"
      }
     },
     "required": [
      "instances"
     ],
     "type": "object"
    },
    "propertyNames": {
     "maxLength": 100,
     "minLength": 1
    },
    "type": "object"
   },
   "variants": {
    "items": {
     "additionalProperties": false,
     "properties": {
      "endpoint": {
       "pattern": "^https?://[^\\s/?#]+([/?]\\S*)?$",
       "type": "string"
      },
      "model": {
       "minLength": 1,
       "type": "string"
      },
      "auth": {
       "additionalProperties": false,
       "properties": {
        "header": {
         "additionalProperties": {
          "type": "string"
         },
         "type": "object"
        },
        "query": {
         "additionalProperties": {
          "type": "string"
         },
         "type": "object"
        }
       },
       "type": "object"
      },
      "instructions": {
       "maxLength": 4096,
       "minLength": 1,
       "type": "string"
      },
      "embeddings": {
       "additionalProperties": false,
       "properties": {
        "provider": {
         "enum": [
          "local",
          "openai",
          "azure-openai"
         ],
         "type": "string"
        },
        "model": {
         "minLength": 1,
         "type": "string"
        },
        "endpoint": {
         "pattern": "^https?://[^\\s/?#]+([/?]\\S*)?$",
         "type": "string"
        },
        "auth": {
         "additionalProperties": false,
         "properties": {
          "header": {
           "additionalProperties": {
            "type": "string"
           },
           "type": "object"
          },
          "query": {
           "additionalProperties": {
            "type": "string"
           },
           "type": "object"
          }
         },
         "type": "object"
        },
        "timeout": {
         "maximum": 600000,
         "minimum": 1,
         "type": "integer"
        },
        "ssl_verify": {
         "type": "boolean"
        },
        "temperature": {
         "exclusiveMinimum": 0,
         "maximum": 100,
         "type": "number"
        }
       },
       "required": [
        "provider"
       ],
       "type": "object"
      },
      "retry_threshold": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "quality": {
       "additionalProperties": false,
       "properties": {
        "version": {
         "const": 1,
         "type": "integer"
        },
        "embeddings": {
         "maxLength": 1000,
         "minLength": 1,
         "type": "string"
        },
        "prompts": {
         "minimum": 1,
         "type": "integer"
        },
        "samples": {
         "items": {
          "type": "integer"
         },
         "maxItems": 64,
         "minItems": 1,
         "type": "array"
        },
        "input_tokens": {
         "minimum": 0,
         "type": "number"
        },
        "instances": {
         "items": {
          "additionalProperties": false,
          "properties": {
           "name": {
            "maxLength": 100,
            "minLength": 1,
            "type": "string"
           },
           "score": {
            "maximum": 1,
            "minimum": 0,
            "type": "number"
           },
           "output_tokens": {
            "minimum": 0,
            "type": "number"
           }
          },
          "required": [
           "name",
           "score",
           "output_tokens"
          ],
          "type": "object"
         },
         "maxItems": 32,
         "minItems": 1,
         "type": "array"
        },
        "trade_offs": {
         "items": {
          "additionalProperties": false,
          "properties": {
           "keep": {
            "maximum": 1,
            "minimum": 0,
            "type": "number"
           },
           "cost_weight": {
            "minimum": 0,
            "type": "number"
           }
          },
          "required": [
           "keep",
           "cost_weight"
          ],
          "type": "object"
         },
         "maxItems": 32,
         "minItems": 1,
         "type": "array"
        },
        "features": {
         "maximum": 32768,
         "minimum": 1,
         "type": "integer"
        },
        "weights": {
         "maxLength": 90000,
         "minLength": 1,
         "type": "string"
        }
       },
       "required": [
        "version",
        "embeddings",
        "prompts",
        "samples",
        "input_tokens",
        "instances",
        "trade_offs",
        "features",
        "weights"
       ],
       "type": "object"
      },
      "keep_quality": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "name": {
       "maxLength": 100,
       "minLength": 1,
       "type": "string"
      },
      "share": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "shadow": {
       "type": "boolean"
      },
      "descriptions": {
       "additionalProperties": {
        "maxLength": 4096,
        "minLength": 1,
        "type": "string"
       },
       "propertyNames": {
        "maxLength": 100,
        "minLength": 1
       },
       "type": "object"
      },
      "examples": {
       "additionalProperties": {
        "items": {
         "minLength": 1,
         "type": "string"
        },
        "maxItems": 64,
        "minItems": 1,
        "type": "array"
       },
       "propertyNames": {
        "maxLength": 100,
        "minLength": 1
       },
       "type": "object"
      },
      "threshold": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "hybrid_threshold": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      },
      "cost_preference": {
       "maximum": 1,
       "minimum": 0,
       "type": "number"
      }
     },
     "required": [
      "name"
     ],
     "type": "object"
    },
    "maxItems": 8,
    "type": "array"
   }
  },
  "type": "object"
 },
 "instance": {
  "type": "object",
  "properties": {
   "description": {
    "maxLength": 4096,
    "minLength": 1,
    "type": "string"
   },
   "examples": {
    "items": {
     "minLength": 1,
     "type": "string"
    },
    "maxItems": 64,
    "minItems": 1,
    "type": "array"
   },
   "threshold": {
    "maximum": 1,
    "minimum": 0,
    "type": "number"
   },
   "capabilities": {
    "additionalProperties": false,
    "properties": {
     "context_window": {
      "minimum": 1,
      "type": "integer"
     },
     "max_output_tokens": {
      "minimum": 1,
      "type": "integer"
     },
     "vision": {
      "type": "boolean"
     },
     "tools": {
      "type": "boolean"
     }
    },
    "type": "object"
   },
   "price": {
    "additionalProperties": false,
    "properties": {
     "input": {
      "minimum": 0,
      "type": "number"
     },
     "output": {
      "minimum": 0,
      "type": "number"
     },
     "cached_input": {
      "minimum": 0,
      "type": "number"
     },
     "cache_write": {
      "minimum": 0,
      "type": "number"
     }
    },
    "required": [
     "input",
     "output"
    ],
    "type": "object"
   },
   "aliases": {
    "items": {
     "maxLength": 100,
     "minLength": 1,
     "type": "string"
    },
    "maxItems": 64,
    "type": "array"
   },
   "parameters": {
    "additionalProperties": false,
    "properties": {
     "drop": {
      "items": {
       "maxLength": 100,
       "minLength": 1,
       "type": "string"
      },
      "maxItems": 64,
      "type": "array"
     },
     "rename": {
      "additionalProperties": {
       "maxLength": 100,
       "minLength": 1,
       "type": "string"
      },
      "propertyNames": {
       "maxLength": 100,
       "minLength": 1
      },
      "type": "object"
     }
    },
    "type": "object"
   }
  },
  "required": [
   "description"
  ]
 },
 "default_timeout": 3000,
 "plugin": {
  "type": "object",
  "properties": {
   "fallback_http_statuses": {
    "items": {
     "maximum": 599,
     "minimum": 400,
     "type": "integer"
    },
    "minItems": 1,
    "type": "array"
   }
  }
 },
 "secrets": [
  "embeddings.auth.header",
  "embeddings.auth.query",
  "auth.header",
  "auth.query"
 ],
 "forward_headers": [
  "accept",
  "user-agent",
  "anthropic-version",
  "anthropic-beta",
  "openai-beta",
  "x-request-id",
  "traceparent",
  "tracestate"
 ],
 "headers": {
  "picked": "X-AI-System-One-Picked-Instance",
  "reason": "X-AI-System-One-Reason",
  "rules": "X-AI-System-One-Rules"
 },
 "session_headers": [
  "x-claude-code-session-id",
  "session-id",
  "session_id",
  "x-session-affinity"
 ],
 "max_session_chars": 256,
 "max_state_ids": 32,
 "max_rest_seconds": 300.0,
 "client_left": 499,
 "errors": {
  "invalid_json": {
   "status": 400,
   "code": "invalid_json"
  },
  "invalid_body": {
   "status": 400,
   "code": "invalid_body"
  },
  "too_complex": {
   "status": 400,
   "code": "request_too_complex"
  },
  "not_convertible": {
   "status": 400,
   "code": "invalid_request"
  },
  "no_capable_instance": {
   "status": 400,
   "code": "no_capable_instance"
  },
  "foreign_host": {
   "status": 403,
   "code": "foreign_host"
  },
  "not_found": {
   "status": 404,
   "code": "not_found"
  },
  "method_not_allowed": {
   "status": 405,
   "code": "method_not_allowed"
  },
  "request_timeout": {
   "status": 408,
   "code": "request_timeout"
  },
  "request_too_large": {
   "status": 413,
   "code": "request_too_large"
  },
  "feedback_too_large": {
   "status": 413,
   "code": "too_large"
  },
  "unsupported_media_type": {
   "status": 415,
   "code": "unsupported_media_type"
  },
  "all_limited": {
   "status": 503,
   "code": "rate_limited"
  },
  "internal_error": {
   "status": 500,
   "code": "internal_error"
  },
  "ext_proc_mode": {
   "status": 500,
   "code": "ext_proc_mode"
  },
  "instance_failed": {
   "status": 502,
   "code": "instance_unreachable"
  },
  "runner_unavailable": {
   "status": 503,
   "code": "runner_unavailable"
  },
  "instance_timeout": {
   "status": 504,
   "code": "instance_timeout"
  },
  "model_not_found": {
   "status": 404,
   "code": "model_not_found"
  },
  "no_allowed_instance": {
   "status": 403,
   "code": "no_allowed_instance"
  }
 },
 "unknown_model": "There is no such model. Use \"auto\", or a name from /v1/models.",
 "unread": {
  "allowances": [
   "max_completion_tokens",
   "max_output_tokens",
   "max_tokens"
  ],
  "answer_counts": [
   "n",
   "best_of"
  ],
  "assumed_output": 1000,
  "media_marks": [
   "\"image_url\"",
   "\"image\"",
   "\"input_image\"",
   "\"computer_screenshot\"",
   "\"file\"",
   "\"input_file\"",
   "\"document\"",
   "\"image_generation_call\"",
   "\"input_audio\"",
   "\"audio_url\"",
   "\"video_url\"",
   "\"input_video_reference\"",
   "\\u006",
   "\\u007",
   "\\u005f"
  ],
  "media_tokens": 1600,
  "most": 1099511627776,
  "refusal": "The router is unavailable, and without it this request may exceed max_cost on every instance. Try again later."
 },
 "limits": {
  "max_depth": 128,
  "max_values": 250000,
  "too_deep": "The request body is nested more than 128 levels deep.",
  "too_many": "The request body holds more than 250000 JSON values."
 },
 "parameters": {
  "allowances": [
   "max_completion_tokens",
   "max_output_tokens",
   "max_tokens"
  ],
  "min_thinking_budget": 1024,
  "thinking_share": 0.75
 },
 "paths": {
  "ends": {
   "completions": "openai-chat",
   "responses": "openai-responses",
   "messages": "anthropic-messages"
  },
  "endpoints": [
   {
    "kind": "openai-chat",
    "methods": [
     "POST"
    ],
    "tail": "",
    "suffix": "/v1/chat/completions"
   },
   {
    "kind": "openai-responses",
    "methods": [
     "POST"
    ],
    "tail": "",
    "suffix": "/v1/responses"
   },
   {
    "kind": "anthropic-messages",
    "methods": [
     "POST"
    ],
    "tail": "",
    "suffix": "/v1/messages"
   },
   {
    "kind": "models",
    "methods": [
     "GET"
    ],
    "tail": "",
    "suffix": "/v1/models"
   },
   {
    "kind": "feedback",
    "methods": [
     "POST"
    ],
    "tail": "",
    "suffix": "/v1/feedback"
   },
   {
    "kind": "count_tokens",
    "methods": [
     "POST"
    ],
    "tail": "",
    "suffix": "/v1/messages/count_tokens"
   },
   {
    "kind": "openai-responses",
    "methods": [
     "POST"
    ],
    "tail": "/compact",
    "suffix": "/v1/responses/compact"
   },
   {
    "kind": "models",
    "methods": [
     "GET"
    ],
    "tail": "",
    "pattern": "/v1/models/(.+)\\z"
   },
   {
    "kind": "stored",
    "methods": [
     "GET",
     "DELETE"
    ],
    "tail": "",
    "pattern": "/v1/responses/([A-Za-z0-9_][A-Za-z0-9_.:=+-]*)\\z"
   },
   {
    "kind": "stored",
    "methods": [
     "POST"
    ],
    "tail": "/cancel",
    "pattern": "/v1/responses/([A-Za-z0-9_][A-Za-z0-9_.:=+-]*)/cancel\\z"
   },
   {
    "kind": "stored",
    "methods": [
     "GET"
    ],
    "tail": "/input_items",
    "pattern": "/v1/responses/([A-Za-z0-9_][A-Za-z0-9_.:=+-]*)/input_items\\z"
   }
  ],
  "stored_query": [
   "after",
   "before",
   "include",
   "include[]",
   "include_obfuscation",
   "limit",
   "order",
   "starting_after",
   "stream"
  ]
 },
 "sealed": {
  "fields": {
   "thinking": "signature",
   "redacted_thinking": "data",
   "reasoning": "encrypted_content",
   "reasoning.encrypted": "data",
   "reasoning.text": "signature"
  },
  "lists": [
   "content",
   "thinking_blocks",
   "reasoning_details"
  ],
  "signed": [
   [
    "extra_content",
    [
     [
      "google",
      "thought_signature"
     ]
    ]
   ],
   [
    "provider_specific_fields",
    [
     [
      "thought_signature"
     ],
     [
      "thought_signatures"
     ],
     [
      "thinking_blocks",
      "signature"
     ],
     [
      "thinking_blocks",
      "data"
     ],
     [
      "reasoning_details",
      "signature"
     ],
     [
      "reasoning_details",
      "data"
     ]
    ]
   ]
  ],
  "unsigned": "skip_thought_signature_validator",
  "call_stand_ins": {
   "extra_content": {
    "google": {
     "thought_signature": "skip_thought_signature_validator"
    }
   }
  },
  "histories": [
   "messages",
   "input"
  ],
  "substance": [
   "content",
   "tool_calls",
   "function_call"
  ],
  "needs_id": [
   "item_reference",
   "mcp_approval_request",
   "compaction"
  ]
 },
 "verdict": {
  "hold_seconds": 10,
  "hold_bytes": 1048576,
  "error_types": [
   "error",
   "response.error",
   "response.failed"
  ],
  "preamble_types": [
   "ping",
   "keepalive",
   "content_block_stop",
   "message_stop",
   "response.created",
   "response.queued",
   "response.in_progress"
  ],
  "carriers": {
   "message_start": "message",
   "content_block_start": "content_block",
   "content_block_delta": "delta",
   "response.output_item.added": "item",
   "response.content_part.added": "part",
   "response.reasoning_summary_part.added": "part",
   "response.output_text.delta": "delta",
   "response.reasoning_text.delta": "delta",
   "response.reasoning_summary_text.delta": "delta"
  },
  "labels": [
   "type",
   "id",
   "role",
   "status",
   "phase",
   "model",
   "usage",
   "index",
   "container"
  ],
  "output_fields": [
   "choices",
   "output",
   "content"
  ],
  "regular_statuses": [
   "queued",
   "in_progress",
   "completed",
   "incomplete",
   "cancelled"
  ],
  "head_fields": [
   "object",
   "created",
   "created_at",
   "system_fingerprint"
  ],
  "client_faults": [
   400,
   413,
   422,
   "400",
   "invalid_request_error",
   "invalid_prompt",
   "BadRequestError"
  ],
  "holder_statuses": [
   400,
   422
  ],
  "overflow_statuses": [
   400,
   413,
   422
  ],
  "overflow_bytes": 4096,
  "overflow_wordings": [
   "context_length_exceeded",
   "context length",
   "context window",
   "context limit",
   "context size",
   "exceed_context_size",
   "model's context",
   "context_window_exceeded",
   "contextwindowexceeded",
   "input tokens exceed",
   "prompt is too long",
   "request_too_large",
   "prompt too long",
   "input is too long",
   "input too long",
   "input token count",
   "exceeds the maximum number of tokens",
   "maximum model length",
   "is too long and exceeds limit",
   "exceeds the maximum allowed length",
   "`inputs` tokens + `max_new_tokens`",
   "`inputs` must have less than",
   "maximum prompt length",
   "reduce the length of the messages",
   "request too large for model",
   "too many tokens",
   "exceeded model token limit",
   "range of input length should be",
   "prompt token count of"
  ]
 }
}
]==])
