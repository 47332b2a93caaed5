# A system_one route for OpenAI. Edit the models and descriptions to suit you.
#   export OPENAI_API_KEY=...
#   apisixctl explain route.yaml "Why does my loop never end?"
#   apisixctl serve route.yaml
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    embeddings:
      provider: openai
      model: text-embedding-3-small
      auth: {header: {Authorization: "Bearer ${{OPENAI_API_KEY}}"}}
    threshold: 0.3                  # below this probability, the fallback answers
    fallback: general
    debugging: true                 # response headers say who answered, and why
  fallback_strategy: [http_429, http_5xx]
  timeout: 300000                   # milliseconds that an instance may stay silent
  instances:
    - name: quick
      description: Short factual questions, definitions and small talk.
      examples:                     # model-written; your users' own prompts are better
        - "How many litres are in a gallon?"
        - "Who painted the Night Watch?"
        - "What does ubiquitous mean?"
        - "When did the Berlin Wall fall?"
        - "Which is the longest river in Asia?"
        - "Good morning, how are you?"
      options: {model: "gpt-5-nano"}
      provider: openai
      auth: {header: {Authorization: "Bearer ${{OPENAI_API_KEY}}"}}
    - name: code
      description: Writing, explaining, reviewing and debugging program code.
      examples:                     # model-written; your users' own prompts are better
        - "Write a Python function that merges two sorted lists."
        - "Why does this JavaScript throw an undefined is not a function error?"
        - "Turn this SQL subquery into a join."
        - "My Docker build fails at the pip install step."
        - "Review this Go handler for race conditions."
        - "My program hangs in a while loop and I cannot find the bug."
      options: {model: "gpt-5"}
      provider: openai
      auth: {header: {Authorization: "Bearer ${{OPENAI_API_KEY}}"}}
    - name: reasoning
      description: Mathematics, proofs, logic puzzles and problems that take several steps.
      examples:                     # model-written; your users' own prompts are better
        - "Prove that the sum of two odd numbers is even."
        - "Solve 3x^2 - 5x + 2 = 0 and show each step."
        - "What is the probability of two sixes in four rolls of a die?"
        - "Two trains leave at noon at 80 and 100 km/h. When do they meet?"
        - "Find the derivative of x ln x."
        - "One of three boxes holds a prize and only one label is true. Which box is it?"
      options: {model: "gpt-5"}
      provider: openai
      auth: {header: {Authorization: "Bearer ${{OPENAI_API_KEY}}"}}
    - name: general
      description: Writing, summaries, advice, translation and everything else.
      examples:                     # model-written; your users' own prompts are better
        - "Draft a polite email to my landlord about the heating."
        - "Summarise this article in three sentences."
        - "Plan a long weekend in Lisbon with two children."
        - "Translate this paragraph into French."
        - "Write a short story about a lighthouse keeper."
        - "Should I rent or buy a flat? Talk me through the pros and cons."
      options: {model: "gpt-5-mini"}
      provider: openai
      auth: {header: {Authorization: "Bearer ${{OPENAI_API_KEY}}"}}
