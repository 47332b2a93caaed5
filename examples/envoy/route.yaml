# Eight intents on three Azure OpenAI deployments, told apart by text-embedding-3-small.
# The descriptions and examples are model-written.
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    embeddings:
      provider: azure-openai
      endpoint: ${{AZURE_OPENAI_ENDPOINT}}/openai/deployments/${{AZURE_EMBEDDINGS:=text-embedding-3-small}}/embeddings?api-version=2024-10-21
      auth: &auth
        header: {api-key: "${{AZURE_OPENAI_API_KEY}}"}
    threshold: 0.3
    fallback: general
    debugging: true
  fallback_strategy: [http_429, http_5xx]
  timeout: 120000  # a reasoning model can be silent for a long time
  instances:
    - name: general
      description: "General requests: explanations, advice, plans and anything else."
      provider: azure-openai
      auth: *auth
      override: &general
        endpoint: ${{AZURE_OPENAI_ENDPOINT}}/openai/deployments/${{AZURE_GENERAL:=gpt-4.1}}/chat/completions?api-version=2025-01-01-preview
      checks: &checks
        active:
          http_path: /openai/models?api-version=2024-10-21
          timeout: 5
          healthy: {interval: 30}
          unhealthy: {interval: 5, http_failures: 3}
      examples:
        - Why is the sea salty but rivers are not?
        - Help me plan three days in Lisbon with two children.
        - What should I look for when I buy a used bicycle?
        - Explain how vaccines train the immune system.
        - How do I prepare for a salary negotiation?

    - name: code
      description: Writing, reviewing and debugging source code.
      provider: azure-openai
      auth: *auth
      override: *general
      checks: *checks
      examples:
        - Write a Python function that merges overlapping intervals.
        - Why does this loop throw an index out of range error?
        - Refactor this Java class so that it can be unit tested.
        - My Rust program does not compile because of a borrow error.
        - Add retries with backoff to this fetch call.

    - name: data
      description: SQL queries, spreadsheets and the analysis of tables.
      provider: azure-openai
      auth: *auth
      override: *general
      checks: *checks
      examples:
        - Write a SQL query for the ten customers with the most orders.
        - Which Excel formula sums a column by month?
        - This join returns duplicate rows, how do I avoid them?
        - Build a pivot table of revenue by region and quarter.
        - Find the outliers in this CSV of sensor readings.

    - name: math
      description: Mathematical proofs, calculations and logic puzzles.
      provider: azure-openai
      auth: *auth
      override: &reasoning
        endpoint: ${{AZURE_OPENAI_ENDPOINT}}/openai/deployments/${{AZURE_REASONING:=o4-mini}}/chat/completions?api-version=2025-01-01-preview
      checks: *checks
      examples:
        - Prove that the square root of three is irrational.
        - Solve the differential equation y'' + 4y = sin x.
        - What is the probability of two sixes in five throws of a die?
        - Find the eigenvalues of this matrix.
        - Three boxes all have the wrong label. How many must I open?

    - name: writing
      description: Drafting and polishing emails, articles, stories and poems.
      provider: azure-openai
      auth: *auth
      override: *general
      checks: *checks
      examples:
        - Draft a polite email that declines a job offer.
        - Write a short story about a lighthouse keeper.
        - Make this cover letter sound more confident.
        - Compose a birthday poem for my grandmother.
        - Write a product announcement for our new app.

    - name: summary
      description: Summarising a given text, or pulling its key points out.
      provider: azure-openai
      auth: *auth
      override: &small
        endpoint: ${{AZURE_OPENAI_ENDPOINT}}/openai/deployments/${{AZURE_SMALL:=gpt-4.1-mini}}/chat/completions?api-version=2025-01-01-preview
      checks: *checks
      examples:
        - Summarise this article in three sentences.
        - List the action items in these meeting notes.
        - Give me the gist of this email thread.
        - What are the key findings of the report below?
        - Shorten this transcript to one paragraph.

    - name: translation
      description: Translating text from one language into another.
      provider: azure-openai
      auth: *auth
      override: *small
      checks: *checks
      examples:
        - Translate this paragraph into German.
        - How do you say good evening in Japanese?
        - Put this contract clause into plain French.
        - What does this Spanish sentence mean in English?
        - I need an Italian version of our welcome message.

    - name: small-talk
      description: Greetings, thanks and casual chat.
      provider: azure-openai
      auth: *auth
      override: *small
      checks: *checks
      examples:
        - Hi, how are you today?
        - Good morning!
        - Thanks a lot, that was helpful.
        - Tell me a joke.
        - See you tomorrow, goodbye.
