# A free and a paid tier, by consumer group, and a daily token budget for the large model.
# The prices are examples; put in your own.
id: tiers
uris: [/v1/chat/completions, /v1/responses, /v1/messages, /v1/models]
x-provider: &provider
  provider: openai-compatible
  auth: {header: {Authorization: "Bearer ${{LLM_API_KEY}}"}}
  override: {endpoint: "${{LLM_URL:=https://api.blablador.fz-juelich.de}}"}
plugins:
  key-auth: {}
  ai-proxy-multi:
    balancer: {algorithm: system_one}
    system_one_opts:
      endpoint: ${{RANKER_URL:=https://api.blablador.fz-juelich.de/v1/systemone}}
      model: alias-clef
      auth: {header: {Authorization: "Bearer ${{LLM_API_KEY}}"}}
      threshold: 0.3
      fallback: general
      debugging: true
      tier_variable: consumer_group_id
      default_tier: free
      tiers:
        free:
          instances: [small, general]
          cost_preference: 0.2     # a near tie goes to the cheaper one
          max_cost: 0.01           # for one request
        paid:
          instances: [small, general, large]
          max_latency: 5000        # milliseconds to the first token
    fallback_strategy: [http_429, http_5xx]
    timeout: 300000
    instances:
      - <<: *provider
        name: small
        description: Quick facts and other questions with a short answer.
        options: {model: alias-fast}
        price: {input: 0.1, output: 0.3}
      - <<: *provider
        name: general
        description: Writing, advice, explanations and everyday programming.
        options: {model: alias-large}
        price: {input: 0.5, output: 1.5}
      - <<: *provider
        name: large
        description: Proofs, system design and other hard problems that take many steps.
        options: {model: alias-huge}
        price: {input: 3, output: 12}
