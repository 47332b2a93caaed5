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
 "forward_headers": [
  "accept",
  "user-agent",
  "anthropic-version",
  "anthropic-beta",
  "openai-beta",
  "x-request-id",
  "traceparent",
  "tracestate"
 ]
}
]==])
