# The route of `make demo`: Blablador's 14 instances, ranked by the local model.
# The descriptions and examples are model-written. cases.jsonl holds other prompts to test it with:
#   apisixctl eval examples/demo/route.yaml examples/demo/cases.jsonl
ai-proxy-multi:
  balancer: {algorithm: system_one}
  system_one_opts:
    embeddings: {provider: local}
    threshold: 0.3
    fallback: alias-large
    debugging: true
  fallback_strategy: [http_429, http_5xx]
  instances:
    - name: alias-fast
      description: Quick facts, definitions and other questions with a one-line answer.
      provider: openai-compatible
      options: {model: alias-fast}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - What is the capital of Mongolia?
        - Who wrote The Master and Margarita?
        - How many feet are in a mile?
        - When did the Western Roman Empire fall?
        - What does the abbreviation NATO stand for?
        - Which planet has the most moons?
        - Boiling point of ethanol?
        - Which city is the seat of government of Bolivia?
        - How tall is Kilimanjaro?
        - Define photosynthesis in one sentence.
        - What currency do they use in Poland?
        - Name the largest country in Africa.

    - name: alias-huge
      description: Open-ended architecture, such as designing multi-agent systems and large distributed platforms.
      provider: openai-compatible
      options: {model: alias-huge}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Design a system of cooperating AI agents that plans, runs and reviews lab experiments.
        - Propose an architecture for a payments platform that serves three continents, and discuss the trade-offs.
        - How should a planner agent, worker agents and a critic share memory and hand off tasks?
        - We want to break our monolith into services. Lay out the target architecture and a migration strategy.
        - Architect a multi-agent platform for supply-chain negotiation, with roles, protocols and failure handling.
        - Design a globally distributed chat service for a hundred million users.
        - Compare orchestration and choreography for a swarm of autonomous LLM agents, and recommend a design.
        - What should the data platform of a national research centre look like in five years?
        - Sketch the components of an event-driven system that survives the loss of a region.
        - I need a high-level design for a team of agents that runs our incident response on its own.

    - name: alias-large
      description: General requests such as explanations, advice, plans, translation and creative writing.
      provider: openai-compatible
      options: {model: alias-large}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Explain how inflation affects savings and mortgages.
        - Plan a ten-day trip through Japan on a modest budget.
        - Write a short story about a clockmaker who loses track of time.
        - What were the main causes of the First World War, and how do historians weigh them?
        - Give me a vegetarian meal plan for a week.
        - Translate this paragraph into Spanish and keep its tone.
        - How should I prepare for a job interview in marketing?
        - Compare heat pumps and gas boilers for an old house.
        - Write a poem about autumn by the sea.
        - Explain how vaccines train the immune system.
        - Suggest a training schedule for my first half marathon.
        - What are the pros and cons of learning the piano as an adult?

    - name: alias-code
      description: "Debugging and reviewing existing code: errors, tracebacks, crashes and failing tests."
      provider: openai-compatible
      options: {model: alias-code}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - "Traceback (most recent call last):\n  File \"app.py\", line 12, in <module>\n    print(user[\"name\"])\nKeyError: 'name'"
        - "Why does my Python script raise AttributeError: 'NoneType' object has no attribute 'split'?"
        - Review this pull request for bugs and race conditions.
        - My C program dies with a segmentation fault when it frees the list. What is wrong?
        - "Exception in thread \"main\" java.lang.NullPointerException\n\tat com.shop.Cart.total(Cart.java:41)"
        - This test passes locally but fails in CI. Help me debug it.
        - "Find the bug:\nfor (let i = 0; i <= items.length; i++) { sum += items[i].price; }"
        - "error[E0502]: cannot borrow `v` as mutable because it is also borrowed as immutable. How do I fix my code?"
        - Our Go service leaks memory after the last refactoring. Here is the diff.
        - "I get this when I run the job:\nTraceback (most recent call last):\n  File \"train.py\", line 88, in main\n    loss = step(batch)\nValueError: shapes (3,4) and (5,4) not aligned"
        - Do a code review of this class and point out anything unsafe.

    - name: alias-qwen38-quick
      description: Small code snippets, one-liners and shell commands, answered fast.
      provider: openai-compatible
      options: {model: alias-qwen38-quick}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Python one-liner to reverse a string
        - Bash command to find files larger than 1 GB
        - Regex that matches a five-digit postcode
        - How do I undo my last git commit?
        - CSS snippet to centre a div
        - Quick SQL to count rows by status
        - What is the syntax for a JavaScript arrow function?
        - Give me a cron expression for every Monday at 6.
        - Short snippet to sort a dict by value
        - curl command to POST a JSON file

    - name: alias-muse
      description: "Casual conversation: greetings, small talk, feelings and company."
      provider: openai-compatible
      options: {model: alias-muse}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Hi! How is your day going?
        - I had a rough week and just want to talk.
        - Tell me a joke.
        - What kind of music would you like, if you could listen?
        - I'm bored. Chat with me for a bit?
        - Good morning!
        - My cat did the funniest thing today.
        - Thanks, you have really cheered me up.
        - I feel a bit lonely since I moved.
        - Guess what, I got the job!

    - name: alias-eve
      description: "Earth observation: satellite imagery, remote sensing and geospatial data."
      provider: openai-compatible
      options: {model: alias-eve}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - How do I compute NDVI from Sentinel-2 bands?
        - Build a workflow that maps floods from SAR scenes.
        - Which satellites measure sea surface temperature, and at what resolution?
        - Design a processing chain for Landsat images, with cloud masking and atmospheric correction.
        - Detect deforestation in a time series of satellite images.
        - What is the difference between Level-1C and Level-2A Copernicus products?
        - Classify land cover from hyperspectral remote-sensing data.
        - Write a pipeline that downloads, mosaics and reprojects GeoTIFF tiles of satellite imagery.
        - How does InSAR measure ground subsidence?
        - Estimate burnt area after a wildfire from MODIS data.

    - name: alias-glm-5.3-flash
      description: "Writing new code: implementing programs, modules, algorithms and data structures."
      provider: openai-compatible
      options: {model: alias-glm-5.3-flash}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Implement a red-black tree in C++ with insert, delete and iterators.
        - Write a REST API in Go for a to-do list, with tests.
        - Build a command-line tool in Rust that removes duplicate files.
        - Create a React component for a sortable, paginated table.
        - Write a Python class for a thread-safe connection pool.
        - Implement Dijkstra's algorithm in Java.
        - Implement a generic ring buffer in Rust, with push, pop and unit tests.
        - Develop a TypeScript library that parses and evaluates arithmetic expressions.
        - Code a snake game in Python from scratch.
        - Write a hash map with open addressing in C.
        - Implement a priority queue as a binary heap in Kotlin.

    - name: alias-kimi-k3-1m
      description: "Reading very many or very long documents: whole archives, books and hundreds of files."
      provider: openai-compatible
      options: {model: alias-kimi-k3-1m}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Read these 400 contracts and list every termination clause.
        - Summarise this 900-page report chapter by chapter.
        - I have a folder with hundreds of research papers as PDFs. Extract the method of each.
        - Go through ten years of board minutes and build a timeline of decisions.
        - Here is the full text of three novels. Trace each character through them.
        - Search thousands of emails in this archive for mentions of the merger.
        - Compare all 150 attached PDF files and find where they contradict each other.
        - Analyse the transcripts of 80 interviews and find the common themes.
        - Digest our entire documentation, about half a million words, and answer questions on it.
        - Do a literature review across these 250 articles.

    - name: alias-deepseek-v41-flash-booster
      description: "Mathematics in bulk: batches of calculations, equations and exercises."
      provider: openai-compatible
      options: {model: alias-deepseek-v41-flash-booster}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Solve all 60 quadratic equations on this worksheet.
        - "Compute these integrals: x^2 sin x, ln(x)/x, e^(2x) cos x, 1/(1+x^4)."
        - Here are 200 arithmetic word problems. Give the answer to each.
        - Calculate the eigenvalues of each of the following 30 matrices.
        - Differentiate every function in this list.
        - Work out the mean, variance and median of each of these 50 data series.
        - Generate 100 algebra exercises with worked solutions.
        - "Evaluate: 17*23, 144/12, 2^15, sqrt(1369), 35% of 840."
        - Solve this batch of linear systems.
        - Tabulate the compound interest for 40 combinations of rate and term.

    - name: alias-mimo-v2.6-pro
      description: Rigorous mathematical proofs of theorems and lemmas.
      provider: openai-compatible
      options: {model: alias-mimo-v2.6-pro}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Prove that every bounded monotone sequence converges.
        - Show by induction that the sum of the first n cubes is a perfect square.
        - Give a rigorous proof of Lagrange's theorem for finite groups.
        - "Prove or disprove: every continuous function on a compact set is uniformly continuous."
        - Show that the real numbers are uncountable.
        - Is my proof of this lemma correct? Fill in any gaps.
        - Prove by contradiction that log base 2 of 3 is irrational.
        - Prove that a tree with n vertices has n - 1 edges.
        - Derive the Cauchy-Schwarz inequality from the axioms of an inner product.
        - Let p be a prime. Prove that p divides a^p - a for every integer a.

    - name: alias-mimo-v2.6-flash
      description: "Short reasoning: riddles, logic puzzles and problems of a few steps."
      provider: openai-compatible
      options: {model: alias-mimo-v2.6-flash}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Anna is older than Ben, and Ben is older than Cem. Who is the youngest?
        - If it takes 4 painters 6 hours to paint a hall, how long do 3 need?
        - "What comes next: 2, 6, 12, 20, 30?"
        - All roses are flowers and some flowers fade quickly. Does it follow that some roses fade quickly?
        - A farmer must take a wolf, a goat and a cabbage across a river. How?
        - If the day after tomorrow is Sunday, what day was yesterday?
        - "Riddle: what has keys but opens no locks?"
        - A pen and a pad cost 2.20, and the pad costs 2 more than the pen. What does the pen cost?
        - One guard always lies and one tells the truth. Which question do I ask?
        - I have 3 red and 5 blue socks in the dark. How many must I take to be sure of a pair?

    - name: alias-apertus
      description: Texts in German, and institutional writing such as press releases and official letters.
      provider: openai-compatible
      options: {model: alias-apertus}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Verfasse eine Pressemitteilung zur Eröffnung unseres neuen Labors.
        - Schreibe einen förmlichen Brief an das Ministerium wegen der Fördermittel.
        - Write a press release in German on our institute's anniversary.
        - Formuliere ein Grußwort der Präsidentin für den Jahresbericht.
        - Bitte entwirf eine amtliche Bekanntmachung über die Sperrung der Brücke.
        - Draft the university's official public statement on the new research partnership.
        - Erkläre mir bitte, wie das deutsche Rentensystem funktioniert.
        - Wir brauchen eine Medienmitteilung über die Ergebnisse der Studie.
        - Write a formal letter in German to the city council.
        - Kannst du diese Stellungnahme für die Behörde sachlicher formulieren?

    - name: alias-aleph-kolibri-1
      description: "In-house drafts: internal memos, notes, minutes and emails to colleagues."
      provider: openai-compatible
      options: {model: alias-aleph-kolibri-1}
      override: {endpoint: "${{DEMO_ENDPOINT:=http://127.0.0.1:9081}}"}
      examples:
        - Draft an internal memo on the new travel policy.
        - Write a short email to my team about moving Thursday's meeting.
        - Turn my notes into minutes for the department.
        - First draft of an intranet post about the office move.
        - Put together a confidential status update for our management.
        - Write onboarding notes for a new colleague in our group.
        - Draft an agenda for next week's staff meeting.
        - Remind everyone in the office to hand in their timesheets.
        - Rough out an in-house guideline on working from home.
        - Write a handover note for my colleagues before my leave.
