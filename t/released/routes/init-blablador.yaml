# A system_one route for Blablador. Edit the models and descriptions to suit you.
#   export BLABLADOR_API_KEY=...
#   apisixctl explain route.yaml "Why does my loop never end?"
#   apisixctl serve route.yaml
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    endpoint: https://api.blablador.fz-juelich.de/v1/systemone
    model: alias-clef
    auth: {header: {Authorization: "Bearer ${{BLABLADOR_API_KEY}}"}}
    threshold: 0.3                  # below this probability, the fallback answers
    fallback: general
    debugging: true                 # response headers say who answered, and why
  fallback_strategy: [http_429, http_5xx]
  timeout: 300000                   # milliseconds that an instance may stay silent
  instances:
    - name: quick
      description: Short factual questions, definitions and small talk.
      options: {model: "alias-fast"}
      provider: openai-compatible
      auth: {header: {Authorization: "Bearer ${{BLABLADOR_API_KEY}}"}}
      override: {endpoint: "https://api.blablador.fz-juelich.de"}
    - name: code
      description: Writing, explaining, reviewing and debugging program code.
      options: {model: "alias-code"}
      provider: openai-compatible
      auth: {header: {Authorization: "Bearer ${{BLABLADOR_API_KEY}}"}}
      override: {endpoint: "https://api.blablador.fz-juelich.de"}
    - name: reasoning
      description: Mathematics, proofs, logic puzzles and problems that take several steps.
      options: {model: "alias-mimo-v2.6-pro"}
      provider: openai-compatible
      auth: {header: {Authorization: "Bearer ${{BLABLADOR_API_KEY}}"}}
      override: {endpoint: "https://api.blablador.fz-juelich.de"}
    - name: general
      description: Writing, summaries, advice, translation and everything else.
      options: {model: "alias-large"}
      provider: openai-compatible
      auth: {header: {Authorization: "Bearer ${{BLABLADOR_API_KEY}}"}}
      override: {endpoint: "https://api.blablador.fz-juelich.de"}
