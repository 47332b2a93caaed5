# Blablador's 14 models behind one address. APISIX reads this file as its apisix.yaml, and
# apisixctl takes it as it is.
routes:
  - id: blablador
    uris:
      - /v1/chat/completions
      - /v1/responses
      - /v1/responses/*
      - /v1/messages
      - /v1/messages/count_tokens
      - /v1/models
      - /v1/models/*
    plugins:
      ai-proxy-multi:
        balancer: {algorithm: system_one}
        system_one_opts:
          endpoint: https://api.blablador.fz-juelich.de/v1/systemone
          model: alias-clef
          auth: &key
            header:
              Authorization: "Bearer ${{BLABLADOR_API_KEY}}"
          threshold: 0.3
          fallback: alias-large
          timeout: 8000        # milliseconds for a ranking; a busy ranker can take several seconds
          debugging: true
        fallback_strategy: [http_429, http_5xx]
        timeout: 300000
        instances:
          - name: alias-fast
            description: Quick facts, definitions, conversions and other questions with a short answer.
            options: {model: alias-fast}
            provider: openai-compatible
            auth: *key
            override: &blablador {endpoint: "https://api.blablador.fz-juelich.de"}  # APISIX adds /v1/...
          - name: alias-huge
            description: Open-ended software architecture and system design, such as multi-agent systems.
            options: {model: alias-huge}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-large
            description: "General requests of any kind that no specialist fits: advice, explanations, everyday writing."
            options: {model: alias-large}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-code
            description: "Debugging and reviewing code that already exists: tracebacks, errors and failing tests."
            options: {model: alias-code}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-qwen38-quick
            description: A small snippet or one-liner, such as a regex, a shell command or a short query.
            options: {model: alias-qwen38-quick}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-muse
            description: Casual conversation, greetings, small talk and role play.
            options: {model: alias-muse}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-eve
            description: "Earth observation: satellite imagery, remote sensing and geospatial data."
            options: {model: alias-eve}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-glm-5.3-flash
            description: "Writing new code: implementing a function, a data structure or a whole program."
            options: {model: alias-glm-5.3-flash}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-kimi-k3-1m
            description: Reading, comparing or summarising very many documents, or very long ones.
            options: {model: alias-kimi-k3-1m}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-deepseek-v41-flash-booster
            description: "Mathematics in bulk: long lists of calculations, equations or exercises to solve."
            options: {model: alias-deepseek-v41-flash-booster}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-mimo-v2.6-pro
            description: Mathematical proofs and rigorous derivations.
            options: {model: alias-mimo-v2.6-pro}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-mimo-v2.6-flash
            description: "Short reasoning: a riddle, a logic puzzle or a word problem of a few steps."
            options: {model: alias-mimo-v2.6-flash}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-apertus
            description: Writing in German, and institutional texts such as press releases and official letters.
            options: {model: alias-apertus}
            provider: openai-compatible
            auth: *key
            override: *blablador
          - name: alias-aleph-kolibri-1
            description: "In-house drafts: internal memos, meeting notes and messages to colleagues."
            options: {model: alias-aleph-kolibri-1}
            provider: openai-compatible
            auth: *key
            override: *blablador
#END
