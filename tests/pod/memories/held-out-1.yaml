# Model-written and model-labelled, before any tuning. Nothing is tuned on this set. One person's everyday life.
# A memory is `key: type, gloss`. Each changed fact is [old key, type, old gloss, new key, new gloss, question].
# In `both_true`, the second statement looks like the first and does not replace it.
memories:
  shellfish: claim, Comes out in hives after eating prawns or crab
  halal: preference, Only eats halal meat
  husband: entity, Her husband Kwame teaches secondary school maths
  twins: entity, Has twin boys who turn nine in August
  tortoise: entity, Keeps a tortoise called Gerald
  father-hip: state, Dad is recovering from a hip replacement
  sister: entity, Younger sister Amara is a vet in Perth
  asthma: claim, Uses a salbutamol inhaler before exercise
  glasses: claim, Short-sighted and wears contact lenses
  insomnia: pattern, Lies awake until two most nights
  cello: competence, Grade 8 cello and plays in an amateur orchestra
  pottery: pattern, Throws pots at a community studio on Sundays
  swimming: pattern, Swims in the lido three mornings a week
  crime-fiction: preference, Devours Scandinavian detective stories
  horror: preference, Cannot sit through horror films
  jazz: preference, Listens to Coltrane and Mingus while cooking
  welsh: competence, Fluent in Welsh
  excel: competence, Builds pivot tables and macros with ease
  public-speaking: competence, Gets very nervous presenting to a room
  bullet-points: preference, Wants replies as bullet points
  british-spelling: preference, Write colour and organise, the British way
  no-calls-early: preference, Never book anything before ten in the morning
  school-run: pattern, Collects the boys at 3:15 on weekdays
  isa: state, Puts 300 pounds a month into an index fund
  student-loan: state, Still owes 11,000 on a student loan
  kitchen: state, The kitchen is being refitted until October
  boiler: event, The boiler broke down in January and cost 900 to mend
  passport: claim, Passport expires in February 2029
  japan-trip: event, Spent three weeks in Kyoto and Osaka last autumn
  seasick: claim, Feels sick on ferries
  anniversary: claim, Wedding anniversary is 6 June
  mosque: pattern, Attends Friday prayers and fasts during Ramadan
  masters: claim, Has an MSc in epidemiology from Bristol
  hometown: claim, Grew up in Swansea
  spiders: claim, Terrified of spiders
  shoe-size: claim, Takes a size 6 shoe
  coriander: preference, Thinks coriander tastes of soap
  rugby: preference, Has a season ticket for the Ospreys
  blood: claim, Blood group is O negative
  neighbour-key: claim, Mrs Dunn next door holds the spare key
  book-draft: state, Is halfway through writing a memoir
  samaritans: pattern, Does a night shift for the Samaritans once a month
  left-handed: claim, Is left-handed
  bins: pattern, Recycling is collected every other Tuesday
  wifi: claim, The router is in the cupboard under the stairs
literal:
  What does her husband teach?: husband
  When is the wedding anniversary?: anniversary
  When does the passport expire?: passport
  Who has the spare key?: neighbour-key
  What is her blood group?: blood
  How much is left on the student loan?: student-loan
  When is recycling collected?: bins
  What is the tortoise called?: tortoise
  Where did she grow up?: hometown
  When will the kitchen be finished?: kitchen
  What does her sister do?: sister
  What shoe size is she?: shoe-size
  What happened to the boiler?: boiler
  Does she like horror films?: horror
  When does she swim?: swimming
  How is her dad?: father-hip
  Does she speak Welsh?: welsh
  Where is the router?: wifi
  What does she think of coriander?: coriander
  Is she left-handed?: left-handed
paraphrased:
  Is a seafood restaurant a safe choice?: shellfish
  Can I put pork on the menu?: halal
  How many children does she have?: twins
  Any animals at home?: tortoise
  Does she have breathing problems?: asthma
  How is her eyesight?: glasses
  Does she sleep well?: insomnia
  Is she musical?: cello
  What should I get her to read?: crime-fiction
  Is she any good with spreadsheets?: excel
  Would she enjoy giving the keynote?: public-speaking
  How should I format my answer?: bullet-points
  Can I schedule a meeting at 8 am?: no-calls-early
  Does she invest?: isa
  Has she been to Asia?: japan-trip
  Would a cruise suit her?: seasick
  Is she religious?: mosque
  What qualifications does she hold?: masters
  Does she have any phobias?: spiders
  Which team does she follow?: rugby
changed:
  - [address, claim, Lives in Cardiff, bath-house, Home is a terraced house in Bath, "Where does she live?"]
  - [job, claim, Works for Public Health Wales as an analyst, role, Is a senior statistician at the Met Office, "Where does she work?"]
  - [car, entity, Drives a Ford Fiesta, kia, Picked up a Kia Niro from the dealer, "What car does she drive?"]
  - [gp, entity, Her GP is Dr Patel, surgery, Is registered with Dr Lindqvist, "Who is her doctor?"]
  - [bank, claim, Banks with Lloyds, current-account, Her current account is with Monzo, "Which bank does she use?"]
  - [yoga-day, pattern, Yoga class is on Wednesday evenings, yoga, Yoga class is on Monday evenings, "When is yoga?"]
  - [rent, metric, Pays 950 a month for the office she rents, office-cost, The office costs 1100 a month, "How much is the office rent?"]
  - [morning-drink, preference, Starts the day with a flat white, matcha, Has matcha first thing every morning, "What does she drink in the morning?"]
  - [mobile-network, claim, Mobile contract is with Vodafone, sim, Is on a Giffgaff SIM, "Which mobile network is she on?"]
  - [commute, pattern, Takes the bus to work, bike, Cycles to the office every day, "How does she get to work?"]
  - [boys-school, claim, The boys go to Ysgol Treganna, school, The twins are pupils at Widcombe Junior, "Which school do the boys go to?"]
  - [hair, claim, Has long brown hair, haircut, Wears her hair in a short blonde bob, "What does her hair look like?"]
  - [laptop, entity, Her laptop is a Dell XPS, macbook, Does everything on a MacBook Air, "What laptop does she have?"]
  - [cleaner, pattern, The cleaner comes on Thursdays, cleaning, The cleaner now comes on Fridays, "When does the cleaner come?"]
  - [holiday, state, This summer's holiday is booked for Crete, brittany, The family is going to Brittany this summer instead of Crete, "Where is the summer holiday?"]
  - [smoking, pattern, Smokes five cigarettes a day, smoke-free, Has not had a cigarette since Easter, "Does she smoke?"]
  - [dose, claim, Takes 50 mg of sertraline, sertraline, Sertraline dose is 100 mg, "How much sertraline does she take?"]
  - [boss, entity, Her line manager is Huw Evans, reporting-line, Reports to Fiona Clarke, "Who is her manager?"]
  - [streaming, preference, Watches television on Netflix, tv, Cancelled Netflix and only has iPlayer, "Does she have Netflix?"]
  - [five-k, metric, Best 5k time is 31 minutes, parkrun, Ran parkrun in 27:40 for a personal best, "What is her best 5k time?"]
both_true:
  - [Is allergic to penicillin, Is allergic to latex]
  - [Has a niece called Seren, Has a nephew called Idris]
  - [Collects old maps, Collects enamel badges]
  - [Has climbed Snowdon, Has climbed Ben Nevis]
  - [Takes vitamin D in winter, Takes iron in winter]
  - [Kwame's birthday is on 3 April, Amara's birthday is on 22 October]
  - [Is a member of the National Trust, Is a member of the Ramblers]
  - [Piano lessons for Ade are on Mondays, Piano lessons for Femi are on Thursdays]
  - [Likes Thai food, Now likes Korean food too]
  - [Her mother lives in Neath, Her brother moved to Leeds]
  - [Went to Rome in 2018, Went to Rome in 2023]
  - [The front door is painted red, The back door is painted green]
  - [Donates to Shelter, Donates to the RNLI]
  - [Does not eat liver, Does not eat olives]
  - [Subscribes to the Guardian, Subscribes to New Scientist]
  - [Home insurance renews in March, Car insurance renews in July]
  - [Can knit, Started learning to crochet]
  - [Owns a tent, Bought a new kayak]
  - [Prefers window seats on trains, Prefers aisle seats on planes]
  - [Grows roses, Grows dahlias]
