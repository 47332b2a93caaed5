# The instances of a starter route. The examples are model-written.
quick:
  description: Short factual questions, definitions and small talk.
  examples:
    - How many litres are in a gallon?
    - Who painted the Night Watch?
    - What does ubiquitous mean?
    - When did the Berlin Wall fall?
    - Which is the longest river in Asia?
    - Good morning, how are you?
code:
  description: Writing, explaining, reviewing and debugging program code.
  examples:
    - Write a Python function that merges two sorted lists.
    - Why does this JavaScript throw an undefined is not a function error?
    - Turn this SQL subquery into a join.
    - My Docker build fails at the pip install step.
    - Review this Go handler for race conditions.
    - My program hangs in a while loop and I cannot find the bug.
reasoning:
  description: Mathematics, proofs, logic puzzles and problems that take several steps.
  examples:
    - Prove that the sum of two odd numbers is even.
    - Solve 3x^2 - 5x + 2 = 0 and show each step.
    - What is the probability of two sixes in four rolls of a die?
    - Two trains leave at noon at 80 and 100 km/h. When do they meet?
    - Find the derivative of x ln x.
    - One of three boxes holds a prize and only one label is true. Which box is it?
general:
  description: Writing, summaries, advice, translation and everything else.
  examples:
    - Draft a polite email to my landlord about the heating.
    - Summarise this article in three sentences.
    - Plan a long weekend in Lisbon with two children.
    - Translate this paragraph into French.
    - Write a short story about a lighthouse keeper.
    - Should I rent or buy a flat? Talk me through the pros and cons.
