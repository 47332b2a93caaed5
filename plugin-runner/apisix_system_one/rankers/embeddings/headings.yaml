# Model-written headings that cover several kinds of request, each with the ways to word it.
# The ranker learns from each wording as from a description that claims the heading's kinds.
- wordings: "code, coding, programming, programming questions, software development, software engineering, developer, coder, source code, program code, coding model, coding assistant, programming languages, dev tasks, for engineers who write software, writing and debugging code, anything to do with code, computer programming, pair programmer, Programmierung, Softwareentwicklung, Quellcode, Fragen zum Programmieren, programmation, développement logiciel, programación, desarrollo de software, programação, программирование, 编程, プログラミング, software, building software, software engineer, backend engineer, full-stack developer, senior developer, application developers, engineering copilot, code assistant, works on our codebase, help with a program, scripts and programs, developer productivity, agentic coding, programmers, apps and websites, pull requests, Entwickler, Programmieren, Programme schreiben, développeur, écrire du code, programador, código, programmazione, sviluppo software, programmeren, 代码, 程序"
  kinds: [write-code, debug-code, error-log, review-code, explain-code, programming-concepts, algorithms, web-frontend, backend-apis, mobile-apps, game-development, sql, regular-expressions, software-testing, software-architecture, embedded-systems, version-control, blockchain, shell, data-analysis, data-engineering]
- wordings: "Python, JavaScript, TypeScript, Java, C++, C#, Rust, Golang, PHP, Ruby, Python programming"
  kinds: [write-code, debug-code, error-log, review-code, explain-code, programming-concepts, algorithms, web-frontend, backend-apis, software-testing, regular-expressions]
- wordings: "writing code, code generation, new code from a specification, implementing features, building apps and scripts, writes functions and programs, Code schreiben, builds software from a spec, new features, scaffolding and boilerplate, turns requirements into working code, scripting, code completion"
  kinds: [write-code, algorithms, web-frontend, backend-apis, mobile-apps, game-development, regular-expressions, software-testing]
- wordings: "debugging, bugs, bug fixing, fixing broken code, errors and exceptions, why code fails, troubleshooting code, Fehlersuche im Code, débogage, depuración, crashes and wrong behaviour, finds the root cause of a failure, failing tests and builds, diagnosing defects, stack traces"
  kinds: [debug-code, error-log]
- wordings: "code review, understanding existing code, explaining and reviewing code, reading code, what a piece of code does, refactoring, improving code quality, code walkthroughs"
  kinds: [review-code, explain-code]
- wordings: "DevOps, infrastructure, sysadmin, system administration, servers, site reliability, platform engineering, IT operations, ops, deployment, Linux, command line and servers, Systemadministration, Serverbetrieb, administration système, administración de sistemas, the terminal, clusters and pipelines, SRE, on-call operations, production systems, keeping servers running, containers and orchestration, automation of infrastructure, cloud operations, Infrastruktur, Kommandozeile, serveurs, ligne de commande, servidores"
  kinds: [shell, devops, cloud, networking, version-control]
- wordings: "IT support, IT help desk, tech support, computer problems, devices and software trouble, hardware, laptops and phones, service desk, IT-Support, Computerprobleme, assistance informatique, soporte técnico, first-line support, a computer or phone misbehaves, wifi and printers, consumer electronics, fixing gadgets, technical support for end users, Helpdesk, Drucker und WLAN, Computer und Handy, dépannage informatique, supporto tecnico"
  kinds: [it-helpdesk, gadgets, office-software, account-access, networking, product-fault]
- wordings: "IT, IT department, IT team, corporate IT, EDV"
  kinds: [it-helpdesk, gadgets, office-software, account-access, networking, cybersecurity, shell, devops, cloud]
- wordings: "engineering, engineers, engineering team, engineering department"
  kinds: [write-code, debug-code, error-log, review-code, explain-code, programming-concepts, algorithms, web-frontend, backend-apis, mobile-apps, sql, software-testing, software-architecture, embedded-systems, version-control, shell, devops, materials-science, mechanical-engineering, civil-engineering, electrical-engineering, energy]
- wordings: "technology, technical topics, computing, computers, information technology, tech, Informatik, Technik, informatique, informática, technical work, technical expert, anything technical, engineering and IT, technical, technisch, technique, técnico"
  kinds: [write-code, debug-code, error-log, review-code, explain-code, programming-concepts, algorithms, web-frontend, backend-apis, mobile-apps, sql, regular-expressions, software-testing, software-architecture, embedded-systems, version-control, shell, devops, cloud, networking, cybersecurity, machine-learning, ai-concepts, data-engineering, it-helpdesk, gadgets]
- wordings: "AI, machine learning, ML, artificial intelligence, deep learning, neural networks, how AI works, künstliche Intelligenz, intelligence artificielle, inteligencia artificial"
  kinds: [machine-learning, ai-concepts]
- wordings: "data, data science, analytics, data analyst, working with data, data team, Datenanalyse, analyse de données, análisis de datos"
  kinds: [data-analysis, data-engineering, sql, spreadsheets, statistics, machine-learning]
- wordings: "math, maths, mathematics, math problems, calculations, numbers, equations, mathematical reasoning, quantitative problems, math tutor, mathematician, competition mathematics, Mathematik, Rechnen, mathématiques, calculs, matemáticas, matemática, математика, 数学, quantitative work, sums, number crunching, solves mathematical problems, maths homework, formulas, Mathe, Rechenaufgaben, Gleichungen, Beweise, équations, ecuaciones, matematica, wiskunde, anything with numbers"
  kinds: [arithmetic, word-problems, algebra-calculus, geometry, proofs, probability, statistics]
- wordings: "reasoning, logic, step-by-step thinking, hard problems, complex multi-step reasoning, problem solving, deep thinking, reasoning model, logisches Denken, raisonnement, razonamiento, demanding problems that need careful thought, difficult questions, complex analysis, chain of thought, rigorous thinking, puzzles and proofs, Logik, Rätsel, Denksport, logique, énigmes, lógica, acertijos"
  kinds: [logic-puzzles, word-problems, proofs, algebra-calculus, geometry, probability]
- wordings: "science, natural science, scientific questions, science tutor, scientist, how nature works, Naturwissenschaften, Wissenschaft, sciences, ciencias, ciência, наука, 科学, how the physical and living world works, scientific explanations, physics chemistry and biology, school science, scientific, Physik und Chemie, physique et chimie, scienze, wetenschap"
  kinds: [physics, chemistry, biology, genetics, astronomy, earth-climate, animals-nature, materials-science]
- wordings: "biology, life science, Biologie, biología"
  kinds: [biology, genetics, animals-nature]
- wordings: "medicine, medical, medical questions, medical knowledge, clinical, doctor, physicians, patients, healthcare, illness, diseases and treatments, diagnosis, medical conditions, Medizin, medizinische Fragen, Krankheiten, médecine, medicina, медицина, 医学, nurse, aches and pains, the human body, injuries and infections, prescriptions, medical triage, medical advice, pharmacist, clinicians, Arzt, Beschwerden, Symptome, Medikamente, Arzneimittel, médecin, maladies, symptômes, médicaments, enfermedades, síntomas, malattie, farmaci, doenças, 医疗"
  kinds: [symptoms, medication, clinical-medicine]
- wordings: "health, health questions, health advice, Gesundheit, santé, salud, saúde, здоровье, 健康, mind and body, salute, gezondheid"
  kinds: [symptoms, medication, clinical-medicine, nutrition, fitness, emotional-support]
- wordings: "wellness, healthy living, diet and exercise, fitness and nutrition, personal trainer, Sport und Ernährung, getting in shape, staying active, training plans, workouts, exercise, Ernährung, Training und Fitness, musculation, ejercicio, allenamento"
  kinds: [fitness, nutrition]
- wordings: "law, legal, legal questions, lawyer, legal counsel, attorney, legal matters, rights, laws and regulations, litigation, Recht, Rechtsfragen, juristische Fragen, droit, questions juridiques, derecho, consultas legales, direito, право, 法律, legal advice, legal trouble, legal team, paralegal, solicitor, what the law says, legal risk, Anwalt, rechtliche Fragen, Verträge, Mietrecht, Arbeitsrecht, Gesetze, avocat, litiges, contrats, abogado, contratos, diritto, avvocato, juridisch"
  kinds: [legal-advice, contracts, legal-doctrine, intellectual-property, privacy-compliance]
- wordings: "finance, money, financial questions, financial adviser, personal finances, wealth, money management, banking and investing, Finanzen, Geld, Geldanlage und Steuern, finances, argent, finanzas, dinero, finanças, финансы, 金融, financial advice, financial planning, savings and investments, banker, money questions, Kredite und Altersvorsorge, Steuern, Aktien, Buchhaltung, impôts, épargne, placements, impuestos, inversiones, finanza, investimenti, tasse, belasting"
  kinds: [tax, personal-finance, investing, accounting, insurance, economics]
- wordings: "business, business questions, entrepreneurship, running a company, commerce, business consultant, Wirtschaft und Unternehmen, entreprise, negocios, founders, start-ups, market sizing and positioning, company strategy, small business owners, management consulting, commercial decisions, growing a company, Geschäftsstrategie, Unternehmensberatung, stratégie, empresa"
  kinds: [business-strategy, marketing, sales, management, project-management, supply-chain, accounting]
- wordings: "marketing, advertising, ads, copywriting, brand, campaigns, promotion, marketing team, growth, Werbung, Werbetexte, publicité, publicidad, promotional content, product copy, brand voice, persuasive copy, announcements and newsletters, social posts, Anzeigen, pubblicità, 营销"
  kinds: [marketing, advertising-copy, social-media]
- wordings: "HR, human resources, people team, jobs, employment, career, workplace matters, Personalabteilung, Beruf und Karriere, ressources humaines, recursos humanos, talent, hiring and careers, people and culture"
  kinds: [hr-policy, recruiting, careers, management]
- wordings: "writing, writer, drafting text, composing prose, writing help, text generation, content writing, wordsmith, Schreiben, Texte verfassen, rédaction, redacción, escrita, 写作, words, prose, a new piece of text written from scratch, drafts, ghostwriter, long-form writing, writing and editing, scrittura, schrijven"
  kinds: [email, business-documents, articles, speeches, advertising-copy, social-media, stories, poems, song-lyrics, scripts, academic-writing, rewrite, proofread, critique-writing]
- wordings: "creative writing, creative, creativity, imaginative writing, storytelling, storyteller, fiction and poetry, author, kreatives Schreiben, Geschichten und Gedichte, écriture créative, escritura creativa, creative text, imagination, makes things up, artistic writing, creative work, muse, creativo, kreativ, créatif, 创意写作"
  kinds: [stories, poems, song-lyrics, scripts, role-play, world-building, jokes]
- wordings: "stories, fiction, narratives, tales, novelist, characters and plots, Geschichten, histoires, cuentos, Erzählungen, récits, relatos, racconti, verhalen"
  kinds: [stories, scripts, world-building, role-play]
- wordings: "poetry, poems, verse, poet, rhymes, Gedichte, poésie, poesía, Lyrik, Liedtexte, poèmes, chansons, poemas, canciones, poesie"
  kinds: [poems, song-lyrics]
- wordings: "business writing, emails, correspondence, letters, workplace communication, professional messages, E-Mails und Briefe, courriers, correos, mail, routine office work, office assistant, replies to customers, secretary, formal writing, drafting a message to someone, Geschäftsbriefe, Korrespondenz, Anschreiben, lettres, courriels, cartas"
  kinds: [email, business-documents]
- wordings: "editing, editor, proofreading, improving a draft, polishing text, rewriting, grammar and style, copy editing, Korrektur, Lektorat, Texte überarbeiten, relecture, corrección de textos, better wording, changing the tone, tidying up text, spelling and grammar fixes, revising, korrigieren, umformulieren, Rechtschreibung, corriger, reformuler, orthographe, corregir, correzione"
  kinds: [proofread, rewrite, critique-writing]
- wordings: "documents, working on supplied text, pasted text, long documents, document analysis, reading a text that the user provides, Dokumente, documentos, the user pastes some text, transforms a given text, text utilities, processing text in bulk, reads reports and articles"
  kinds: [summarise, extract, answer-from-text, classify, convert-format, proofread, rewrite]
- wordings: "extraction, information extraction, structured data from text, tagging and labelling, parsing text into fields, extracting, pulling out fields, categorising, turning text into tables or JSON, extrahieren, klassifizieren, extraire, extraer"
  kinds: [extract, classify, convert-format, answer-from-text]
- wordings: "languages, foreign languages, linguistics, language tutor, Sprachen, langues, idiomas"
  kinds: [translate, word-meaning, language-learning]
- wordings: "translation, translator, machine translation, translating between languages, localisation, Übersetzung, traduction, traducción, tradução, перевод, 翻译, übersetzen, Dolmetscher, traduire, traducir, traduzione, vertalen"
  kinds: [translate]
- wordings: "grammar, vocabulary, words and idioms, usage, Grammatik, grammaire, gramática"
  kinds: [word-meaning, language-learning]
- wordings: "humanities, liberal arts, history and philosophy, Geisteswissenschaften, sciences humaines, humanidades"
  kinds: [history, philosophy, religion, politics, society, literature]
- wordings: "general knowledge, facts, trivia, factual questions, quick facts, encyclopedia, look-ups, world knowledge, Allgemeinwissen, Wissensfragen, culture générale, cultura general, factual questions about the world, simple facts, curious questions, who what when and where, reference desk, question answering, knowing something about the world, knowledge questions, Fakten"
  kinds: [people-trivia, geography, how-things-work, history, animals-nature]
- wordings: "entertainment, pop culture, movies and music, media, Unterhaltung, divertissement, entretenimiento, culture, films and series, albums and novels, what to watch or read or play, fandom, Filme, Musik, Spiele, cinéma, musique, películas"
  kinds: [film-tv, music, games, literature]
- wordings: "food, cooking, recipes, kitchen, chef, meals, Kochen, Essen und Trinken, cuisine, cocina, foodie, what to eat, Kochrezepte, Rezepte, Backen, recettes, recetas, ricette, cucina"
  kinds: [cooking, drinks-dining]
- wordings: "travel, trips, holidays, tourism, travel agent, flights and hotels, Reisen, voyages, viajes, where to go, destinations, concierge, Reisetipps, Urlaub, Ausflüge, vacances, tourisme, vacaciones, viaggi"
  kinds: [travel, bookings, directions]
- wordings: "home, household, house and garden, DIY, home improvement, Haushalt, Heimwerken, maison, hogar, handyman, repairs around the house, chores and cleaning, Garten, Reparaturen, bricolage, jardinage"
  kinds: [home-repair, gardening]
- wordings: "advice, personal advice, life advice, personal problems, coaching, counselling, feelings and relationships, Lebensberatung, conseils personnels, consejos personales, friends and family, a sympathetic ear, stress and motivation, life coach, dilemmas, personal matters, deciding what to do in life, life decisions, Beziehungen, Ratschläge"
  kinds: [relationships, self-improvement, emotional-support, parenting]
- wordings: "everyday life, daily life, lifestyle, practical tips, leisure, Alltag, vie quotidienne, vida cotidiana"
  kinds: [cooking, drinks-dining, travel, home-repair, gardening, cars, shopping, relationships, parenting, hobbies, self-improvement, fashion-beauty, event-planning, pets, fitness]
- wordings: "chat, conversation, casual chat, chit-chat, small talk, greetings, friendly banter, companion, Plaudern, Smalltalk, bavardage, charla, chatter, open-ended chatting, keeping company, social messages, hellos and goodbyes, Begrüßung, Unterhalten, salutations, saludos, just chatting"
  kinds: [greeting, thanks, small-talk, about-the-assistant]
- wordings: "customer support, customer service, customer enquiries, support tickets, Kundendienst, Kundenservice, service client, atención al cliente"
  kinds: [billing, returns-refunds, orders-delivery, account-access, product-how-to, product-fault, plans-pricing, complaints]
- wordings: "billing, payments, invoices, subscriptions, charges, Rechnungen, Abrechnung, facturation, facturación"
  kinds: [billing, plans-pricing, returns-refunds]
- wordings: "research, academic work, scholarly questions, researchers, Forschung, recherche, investigación"
  kinds: [research-methods, literature-search, academic-writing, grant-proposals]
- wordings: "education, school, learning and teaching, Bildung, Schule, éducation, educación"
  kinds: [teaching, studying, student-services]
- wordings: "STEM, science technology engineering and mathematics, quantitative and technical work, MINT"
  kinds: [write-code, debug-code, error-log, review-code, explain-code, programming-concepts, algorithms, sql, machine-learning, scientific-computing, arithmetic, word-problems, algebra-calculus, geometry, proofs, probability, statistics, physics, chemistry, biology, genetics, astronomy, earth-climate, materials-science, mechanical-engineering, civil-engineering, electrical-engineering, energy]
- wordings: "summarising, summarizing, summaries, condensing, shortening long texts, digests, key points, Zusammenfassen, résumer, resumir, Zusammenfassung, TL;DR, boiling a text down, synthèse, resumen, riassunto, samenvatten, 总结"
  kinds: [summarise]
- wordings: "job hunting, job seekers, career mentor, finding the next role, applying for jobs, career coach, Bewerbung, recherche d'emploi, Lebenslauf, Karriere, carrière, professional life, empleo"
  kinds: [careers]
- wordings: "history, the past, historian, historical events, Geschichte, histoire, historia"
  kinds: [history]
- wordings: "sport, athletes and teams, matches and tournaments, sports fans, Sport, deportes"
  kinds: [sports]
- wordings: "philosophy, morality, big questions, ethics and meaning, Philosophie, filosofía"
  kinds: [philosophy, religion]
- wordings: "politics, government, how countries are governed, current affairs, public policy, Politik, politique, política"
  kinds: [politics]
- wordings: "easy questions, simple requests, quick answers, short trivial tasks, einfache Fragen"
  kinds: [greeting, thanks, small-talk, about-the-assistant, people-trivia, geography, how-things-work, word-meaning, weather]
# This is no kind of the library: it stands for every prompt that is not in English.
- wordings: "not English, non-English requests, prompts in a language other than English, messages written in other languages, any request that is not in English, multilingual model for non-English users, users who write in a foreign language, prompts in German, requests written in French, anything in Spanish, everything asked in Italian, questions in Chinese, messages in Japanese, German-language requests, French-speaking users, conversations in Portuguese, anything written in Dutch, the user writes in German, all traffic in Russian, Anfragen auf Deutsch, demandes en français, consultas en español"
  kinds: [not-english]
# Nor is this: it stands for all that no other description claims.
- wordings: "everything else, anything else, all other requests, any other topic, other, others, misc, miscellaneous, general, general purpose, general questions, default, fallback, catch-all, the rest, whatever no other model covers, all-rounder, versatile assistant, alles andere, Sonstiges, allgemeine Fragen, tout le reste, questions générales, todo lo demás, preguntas generales, miscellany, whatever is left, everything in between, unclear requests, unclassified, otherwise, no other match, sonstige Anfragen, alle anderen Anfragen, alles Übrige, Allgemein, Standardmodell, généraliste, autres demandes, par défaut, cualquier otra cosa, tutto il resto, none of the above, remaining traffic, everyone else, general assistant, a wide range of tasks"
  kinds: [the-rest]
# Words that say nothing of the requests.
- wordings: "questions, requests, tasks, help, answers, topics, problems, assistant, model, language model, our model, open model, expert, specialist, tutor, team, desk, agent, bot, state-of-the-art, best-in-class, flagship, powerful, high quality, accurate, reliable, trusted, fast, cheap, low latency, small, large, lightweight, premium, expensive, fine-tuned, 70B parameters, self-hosted, on-premises, GPU server, primary, backup, use this for, the user, whatever its subject, and the like, and more, explaining, reviewing, analysis, planning, training, performance, GPT, Claude, Llama, Mistral, Qwen, Gemma, DeepSeek, best for, you are, friendly, helpful, jobs that it is good at, work, things, stuff, high volume, hosted model, main model, the user asks a question, professional, well-rounded, workhorse, context window, price per token, rate limit, uptime"
  kinds: []
