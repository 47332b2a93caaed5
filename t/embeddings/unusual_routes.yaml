# Model-written routes that the library does not cover, or covers less finely. The last instance
# of each is its fallback. An instance is [description, prompts that should reach it].
languages:
  python: ["Python programming", ["how do I merge two dicts in python", "pip says no matching distribution for my package", "Write a Python generator that yields primes", "def f(x=[]): why is the list shared between calls?", "asyncio.gather vs TaskGroup", "Django model with a unique together constraint"]]
  java: ["Java and the JVM", ["Spring bean is null in my constructor", "Write a Java record with validation", "what does the volatile keyword do in java", "Maven can't resolve a dependency", "G1 garbage collector pauses are too long", "public static void main throws ClassNotFoundException"]]
  rust: ["Rust", ["cannot borrow as mutable more than once", "Write a Rust function that reads a file line by line", "cargo build fails on a feature flag", "when should I use Box<dyn Trait> in rust", "tokio spawn needs a static lifetime", "impl Display for my enum"]]
  other: ["Everything else", ["best way to cook rice", "Who painted the Night Watch?", "write a limerick about a goat", "is it going to rain on Sunday", "How do I ask for a raise?", "what is 15% of 80"]]
products:
  zephyr: ["Questions about Zephyr, our note-taking app", ["Zephyr won't sync my notes", "how do I share a notebook in Zephyr", "Can I import my notes from another app?", "does zephyr have dark mode", "I deleted a note by accident", "Zephyr tags disappeared"]]
  kestrel: ["Questions about the Kestrel e-bike", ["Kestrel battery only lasts 20 km", "my e-bike motor cuts out uphill", "what tyre size does the Kestrel take", "error E07 on the bike display", "Is the Kestrel waterproof?", "how do I adjust the kestrel's brakes"]]
  other: ["Anything else", ["explain photosynthesis", "tell me a joke", "Translate good night into Czech", "SQL to count rows per day", "Who won the 1998 World Cup?", "my knee hurts when I run"]]
niches:
  bees: ["Beekeeping", ["my hive swarmed, what now", "when to treat bees for varroa", "how do I find the queen bee", "extracting honey without a centrifuge", "feeding a colony sugar syrup in autumn", "best smoker fuel for bees"]]
  stars: ["Astrology, horoscopes and tarot", ["what does the Tower card mean", "I'm a Libra, what's my week like", "are Scorpio and Leo compatible", "Mercury retrograde and my birth chart", "three card tarot spread for love", "what is my rising sign"]]
  sailing: ["Sailing and boats", ["how to reef the mainsail", "anchoring a yacht in a crowded bay", "tacking versus gybing", "antifouling a fibreglass hull", "which dinghy for a beginner", "right of way between two sailboats"]]
  roots: ["Genealogy and family trees", ["find my great-grandfather in census records", "what is a second cousin once removed", "how to trace Irish ancestors", "reading old parish baptism registers", "export my family tree as GEDCOM", "where did my surname come from"]]
  other: ["General questions", ["how far away is Jupiter", "fix my Python loop", "recipe for pancakes", "What caused the First World War?", "draft an email to my landlord", "how do index funds work"]]
clinic:
  heart: ["Cardiology", ["palpitations at night", "how to read an ECG with atrial fibrillation", "statins after a heart attack", "is 150/95 blood pressure dangerous", "what is a leaky mitral valve", "chest pain when climbing stairs"]]
  skin: ["Dermatology", ["itchy red rash on my elbows", "this mole changed colour", "best treatment for adult acne", "eczema cream for a toddler", "psoriasis on the scalp", "skin peeling after sunburn"]]
  teeth: ["Dentistry", ["toothache when drinking cold water", "do I need my wisdom teeth out", "gums bleed when I floss", "root canal or implant", "my filling fell out", "braces for adults"]]
  desk: ["Reception: everything else", ["where can I park", "what are your opening hours", "hello", "I need a copy of my invoice", "write a poem about rain", "move my appointment to Friday"]]
clouds:
  aws: ["Amazon Web Services", ["S3 bucket policy for one role", "EC2 instance won't start", "AWS Lambda cold starts", "how is DynamoDB billed", "CloudFront cache invalidation", "rotate keys in aws iam"]]
  azure: ["Microsoft Azure", ["Azure blob storage SAS token", "Entra ID app registration", "AKS node pool upgrade on Azure", "deploy an Azure Function with Bicep", "Cosmos DB request units", "resource group lock in azure"]]
  other: ["Other topics", ["a good sci-fi novel", "how do vaccines work", "plan three days in Rome", "solve 2x + 3 = 11", "thanks, bye", "can my employer read my mail"]]
