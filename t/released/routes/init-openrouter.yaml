# A system_one route for OpenRouter. Edit the models and descriptions to suit you.
#   export OPENROUTER_API_KEY=...
#   apisixctl explain route.yaml "Why does my loop never end?"
#   apisixctl serve route.yaml
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    endpoint: https://openrouter.ai/api/v1/systemone
    model: typesafe/jev-1.14
    auth: {header: {Authorization: "Bearer ${{OPENROUTER_API_KEY}}"}}
    threshold: 0.3                  # below this probability, the fallback answers
    fallback: general
    debugging: true                 # response headers say who answered, and why
  fallback_strategy: [http_429, http_5xx]
  timeout: 300000                   # milliseconds that an instance may stay silent
  instances:
    - name: quick
      description: Short factual questions, definitions and small talk.
      options: {model: "openai/gpt-5-nano"}
      provider: openrouter
      auth: {header: {Authorization: "Bearer ${{OPENROUTER_API_KEY}}"}}
    - name: code
      description: Writing, explaining, reviewing and debugging program code.
      options: {model: "qwen/qwen3-coder"}
      provider: openrouter
      auth: {header: {Authorization: "Bearer ${{OPENROUTER_API_KEY}}"}}
    - name: reasoning
      description: Mathematics, proofs, logic puzzles and problems that take several steps.
      options: {model: "deepseek/deepseek-r1"}
      provider: openrouter
      auth: {header: {Authorization: "Bearer ${{OPENROUTER_API_KEY}}"}}
    - name: general
      description: Writing, summaries, advice, translation and everything else.
      options: {model: "openai/gpt-5-mini"}
      provider: openrouter
      auth: {header: {Authorization: "Bearer ${{OPENROUTER_API_KEY}}"}}
