# Two models on the premises and two in the cloud. What is confidential never leaves the house.
x-onprem: &onprem
  provider: openai-compatible
  override: {endpoint: "${{ONPREM_URL:=http://127.0.0.1:8000}}"}
x-cloud: &cloud
  provider: openai
  auth: {header: {Authorization: "Bearer ${{OPENAI_API_KEY}}"}}
  override: {endpoint: "${{CLOUD_URL:=https://api.openai.com}}"}
id: privacy
uri: /v1/*
plugins:
  ai-proxy-multi:
    balancer: {algorithm: system_one}
    system_one_opts:
      embeddings: {provider: local}   # no prompt leaves this machine to be ranked
      threshold: 0.3
      fallback: onprem-general
      pinning: strict                 # a client that names an instance gets that one, or an error
      debugging: true
      rules:
        - name: marked-confidential   # the client sends X-Data-Class: confidential
          when: {variable: http_x_data_class, equals: confidential}
          only: [onprem-general, onprem-code]
          private: true
        - name: case-numbers          # anywhere in the conversation, tool results included
          when: {text: '(?i)\bCASE-\d{6}\b'}
          only: [onprem-general, onprem-code]
          private: true
    fallback_strategy: [http_429, http_5xx]
    timeout: 300000
    instances:
      - <<: *onprem
        name: onprem-general
        description: Writing, summaries, advice, facts and everything else.
        options: {model: meta-llama/Llama-3.3-70B-Instruct}
      - <<: *onprem
        name: onprem-code
        description: Writing, reviewing and debugging program code.
        options: {model: Qwen/Qwen2.5-Coder-32B-Instruct}
      - <<: *cloud
        name: cloud-reasoning
        description: Mathematics, proofs and logic puzzles.
        options: {model: gpt-5}
      - <<: *cloud
        name: cloud-translation
        description: Translating text between languages.
        options: {model: gpt-5-mini}
