# A System One model of your own: callo, in front of llama.cpp, ranks with the model that it serves.
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    endpoint: ${{CALLO_URL:=http://127.0.0.1:8180}}
    model: local                    # callo has one model, and takes any name for it
    timeout: 20000                  # milliseconds; on a CPU, a ranking can take seconds
    threshold: 0.3
    fallback: general
    debugging: true
  fallback_strategy: [http_429, http_5xx]
  timeout: 300000
  instances:
    - name: general                 # the same model, whose chat requests callo passes on
      description: Writing, advice, facts and everything else.
      provider: openai-compatible
      override: {endpoint: "${{CALLO_URL:=http://127.0.0.1:8180}}"}
    - name: code
      description: Writing, reviewing and debugging program code.
      provider: openai-compatible
      options: {model: "qwen2.5-coder:3b"}
      override: {endpoint: "${{OLLAMA_URL:=http://127.0.0.1:11434}}"}
    - name: reasoning
      description: Mathematics, proofs and logic puzzles.
      provider: openai-compatible
      options: {model: "qwen3:4b"}
      override: {endpoint: "${{OLLAMA_URL:=http://127.0.0.1:11434}}"}
