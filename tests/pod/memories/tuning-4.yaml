# Model-written and model-labelled. Search's weights and word lists were tuned on this set.
# The format is that of held-out-1.yaml. Most of its changes are worded with no cue.
memories:
  gluten: claim, Has coeliac disease
  lactose: claim, Milk and cheese upset his stomach
  wife: entity, Has been with Elena for twelve years; she is an architect
  baby: state, Expecting a first child in May
  parrot: entity, Has an African grey named Pixel
  migraine: claim, Gets migraines from bright screens
  statin: claim, Is prescribed atorvastatin for cholesterol
  hearing: claim, Is deaf in the right ear
  wheelchair: claim, His brother uses a wheelchair, so venues need step-free access
  drums: competence, Drummer in a covers band
  bouldering: pattern, Boulders twice a week
  woodwork: pattern, Builds furniture in the garage
  fantasy: preference, Has read all of Brandon Sanderson
  ghibli: preference, Rewatches Miyazaki every winter
  techno: preference, Works with Berlin techno on
  mandarin: competence, Gets by in Mandarin
  blunt: preference, Wants criticism given straight, with no sugar-coating
  no-jargon: preference, Explain things without acronyms
  night-owl: pattern, Does his best thinking after midnight
  pension: state, Hopes to stop working at 55
  credit-card: state, Is paying off 4,000 dollars on a Visa card
  roof: state, The roof leaks over the spare room
  visa: claim, Is in Canada on a work permit that ends in 2028
  peru: event, Walked the Inca Trail in 2022
  heights: claim, Gets dizzy on ladders and balconies
  synagogue: pattern, Keeps Shabbat and is offline from Friday sundown
  phd: claim, Did a doctorate in chemistry at McGill
  leafs: preference, Never misses a Maple Leafs game
  licence: claim, Never learned to drive a manual
  mentor: pattern, Coaches under-tens soccer unpaid
  sober: claim, Has been in AA for six years
  therapy: pattern, Sees a counsellor every other week for anxiety
  tattoo: claim, Has a heron tattooed on his forearm
  frugal: preference, Always picks the cheapest option that works
  type-checks: preference, mypy must pass before a commit
  vpn: claim, Internal tools are reachable only through Tailscale
  tracing: claim, Requests are followed across services with Jaeger
  rate-limit: claim, Each token may make 600 calls a minute
  cold-start: metric, Lambdas take 3 seconds to wake
  postmortem: pattern, Every incident gets a blameless write-up within five days
  soc2: state, Auditors arrive in September for SOC 2
  churn: metric, About 3% of subscribers leave each month
  encryption: claim, Disks and backups use AES-256 with keys in KMS
  docstrings: preference, Public functions need a Google-style docstring
  canary: claim, New builds reach 5% of traffic first
literal:
  What is the parrot's name?: parrot
  When does the work permit end?: visa
  What gives him migraines?: migraine
  Where does the roof leak?: roof
  When are the auditors coming?: soc2
  What does Elena do?: wife
  How many calls can a token make?: rate-limit
  How often does he boulder?: bouldering
  What tattoo does he have?: tattoo
  What docstring style do we use?: docstrings
paraphrased:
  Can he eat ordinary pasta?: gluten
  Is ice cream a good idea?: lactose
  Is he in a relationship?: wife
  Does he have kids?: baby
  Does he keep any pets?: parrot
  What pills does he take?: statin
  Does he have a disability?: hearing
  Does he play an instrument?: drums
  What exercise does he do?: bouldering
  Is he good at DIY?: woodwork
  Which authors does he like?: fantasy
  Suggest a movie for tonight: ghibli
  What music is he into?: techno
  Does he speak Chinese?: mandarin
  How should I deliver feedback?: blunt
  When is he most productive?: night-owl
  What are his retirement plans?: pension
  Does he have any debts?: credit-card
  Does the house need repairs?: roof
  What is his immigration status?: visa
  Has he travelled in South America?: peru
  What is he afraid of?: heights
  What is his faith?: synagogue
  Where did he go to university?: phd
  Is he a sports fan?: leafs
  Shall we meet at a pub?: sober
  How is his mental health?: therapy
  Should I recommend the premium model?: frugal
  How do I connect to the admin dashboard from home?: vpn
  How do I debug a slow request?: tracing
  What happens after an outage?: postmortem
  Any compliance deadlines?: soc2
  How is customer retention?: churn
  Is data protected at rest?: encryption
  How are rollouts done?: canary
changed:
  - [city, claim, Lives in Ottawa, flat, Rents an apartment in downtown Halifax, "Where does he live?"]
  - [employer, claim, Works at Shopify, day-job, Is a platform engineer at Wealthsimple, "Who does he work for?"]
  - [vehicle, entity, Drives a Subaru Outback, truck, His car is a Toyota Tacoma, "What does he drive?"]
  - [dentist, entity, His dentist is Dr Moreau, teeth, Sees Dr Singh for his teeth, "Who is his dentist?"]
  - [handset, entity, Uses a Samsung Galaxy S21, iphone, Carries an iPhone 16, "What phone does he use?"]
  - [weight, metric, Weighs 92 kg, scales, Is 84 kg, "How much does he weigh?"]
  - [eating, preference, Eats meat with most meals, plant-based, Follows a vegan diet, "Does he eat meat?"]
  - [gym, claim, Is a member of GoodLife gym, ymca, Works out at the YMCA, "Which gym does he go to?"]
  - [wake, pattern, Wakes up at 8, alarm, The alarm is set for 6:15, "What time does he wake up?"]
  - [band-practice, pattern, Band practice is on Tuesdays, rehearsal, The band rehearses on Sunday afternoons, "When is band practice?"]
  - [browser, preference, Browses with Chrome, firefox, Firefox is his default browser, "Which browser does he use?"]
  - [os, claim, Runs Ubuntu on his desktop, nixos, His desktop is on NixOS, "What operating system is on his desktop?"]
  - [notes-app, preference, Keeps notes in Evernote, obsidian, Writes everything down in Obsidian, "Where does he keep his notes?"]
  - [salary, metric, Earns 120k a year, pay, Salary is 145k, "How much does he earn?"]
  - [isp, claim, Home internet is from Bell, fibre, Has Rogers fibre at home, "Who provides his internet?"]
  - [fav-restaurant, preference, Favourite restaurant is Luigi's, best-meal, Favourite restaurant is Sakura, "What is his favourite restaurant?"]
  - [reading, state, Is reading Dune, book, Is halfway through Middlemarch, "What is he reading?"]
  - [title, claim, Is a junior developer, lead, Leads the payments team as a principal engineer, "What is his job title?"]
  - [landlord, entity, His landlord is Mr Okoye, rent-to, Pays rent to Harbour Properties, "Who is his landlord?"]
  - [email, claim, Email address is dan@oldmail.example, contact, Can be reached at dan@fast.example, "What is his email address?"]
  - [wfh, pattern, Works from home every day, in-office, Is in the office Monday to Thursday, "Does he work from home?"]
  - [ankle, state, Has a sprained ankle and cannot run, healed, The ankle has healed, "How is his ankle?"]
  - [primary-db, claim, Orders are stored in MongoDB, orders-pg, The orders table lives in Postgres, "Where are orders stored?"]
  - [cloud, claim, Everything is hosted on AWS, gcp, Production runs in Google Cloud, "Which cloud are we hosted on?"]
  - [formatter, preference, Python is formatted with Black, ruff, ruff format is the formatter, "How is Python code formatted?"]
  - [default-branch, claim, The default branch is master, main-branch, Pull requests target main, "What is the default branch?"]
  - [timeout, claim, The gateway timeout is 30 seconds, gateway, The gateway gives up after 10 seconds, "What is the gateway timeout?"]
  - [planning, pattern, Sprint planning is at 10 on Mondays, planning-slot, Sprint planning is at 2 on Wednesdays, "When is sprint planning?"]
  - [pm, entity, The product manager is Aisha, roadmap-owner, Tomasz runs product, "Who is the product manager?"]
  - [bundler, claim, The frontend is bundled with Webpack, vite, Vite builds the frontend, "What bundles the frontend?"]
  - [cache, claim, Sessions are cached in Memcached, redis, Redis holds the session cache, "Where are sessions cached?"]
  - [deadline, state, The beta is due on 12 May, beta-date, The beta ships on 30 June, "When is the beta due?"]
  - [python-version, claim, The backend needs Python 3.9, runtime, The backend runs on Python 3.13, "Which Python does the backend need?"]
  - [registry, claim, Images are pushed to Docker Hub, ghcr, Container images are published on GHCR, "Where are images pushed?"]
  - [support-tool, claim, Support tickets come in through Zendesk, intercom, Customers write to support in Intercom, "What do we use for support tickets?"]
  - [replicas, metric, The API runs on 3 instances, scale, There are 8 API instances, "How many API instances are there?"]
  - [video, claim, Calls are held on Zoom, meet, Meetings happen in Google Meet, "What do we use for video calls?"]
  - [build-state, state, The nightly build is failing, green, The nightly build is passing, "Is the nightly build OK?"]
  - [shell, preference, Uses bash as his shell, fish, Uses fish as his shell, "Which shell does he use?"]
  - [sugar, preference, Takes sugar in his tea, no-sugar, Does not take sugar in his tea, "How does he take his tea?"]
both_true:
  - [Allergic to pollen, Allergic to wasp stings]
  - [Speaks Italian, Speaks Greek]
  - [Has an aunt, Has an uncle]
  - [Knows Haskell, Knows Elixir]
  - [Has visited Norway, Has visited Sweden]
  - [Plays tennis, Plays squash]
  - [Has a cat called Miso, Has a cat called Tofu]
  - [Has a 4-year-old godson, Has a 7-year-old godson]
  - [Enjoys sailing, Enjoys skiing]
  - [Is learning Korean, Is learning to weld]
  - [Takes metformin, Takes lisinopril]
  - [Uses Docker, Uses Ansible]
  - [Ran a half marathon in 2019, Ran a half marathon in 2021]
  - [Is friends with Omar, Is friends with Beth]
  - [Works with Nadia, Works with Colin]
  - [Worked at IBM, Worked at Nokia]
  - [Lived in Dublin, Lived in Oslo]
  - [Is good at sketching, Is good at negotiating]
  - [Is a father, Is a cyclist]
  - [Is a Canadian citizen, Is an Irish citizen]
  - [Favourite colour is teal, Favourite season is autumn]
  - [His sister lives in Calgary, His cousin lives in Boston]
  - [Rosa works at Siemens, Felix works at Bosch]
  - [Elena now teaches on Fridays, Omar teaches on Mondays]
  - [Likes board games, Moved the sofa to the other wall]
  - [Drinks oolong, Drinks kombucha]
  - [Swims on Mondays, Swims on Saturdays]
  - [Prefers tea to coffee, Prefers trains to buses]
  - [Prefers small pull requests, Prefers descriptive variable names]
  - [Avoids caffeine after noon, Avoids screens after ten]
  - [Does not like mushrooms, Likes truffles]
  - [Has a meeting with Finance on Tuesday, Has a meeting with Legal on Thursday]
  - [Owns a road bike, Bought a mountain bike]
  - [Has a Costco membership, Joined a choir]
  - [Wants to visit Iceland, Wants to visit Chile]
  - [The auth service runs on port 9000, The mail service runs on port 9025]
  - [The app runs on iOS, The app runs on Android]
  - [The CLI works on Linux, The CLI now works on Windows too]
  - [The parser handles JSON, The parser handles YAML]
  - [The worker reads from the orders topic, The worker writes to the invoices topic]
  - [Node 1 is in Toronto, Node 2 is in Montreal]
  - [Invoice 1041 was paid, Invoice 1042 was paid]
  - [Always run the linter before pushing, Always run the tests before pushing]
  - [Do not edit the vendor folder, Do not edit the lock file]
  - [The free plan allows 3 projects, The team plan allows 50 projects]
  - [The read timeout is 5 seconds, The connect timeout is 2 seconds]
  - [Beth is an admin, Colin is an admin]
  - [Nadia is on the security team, Nadia is on the hiring panel]
  - [The dashboard shows latency, The dashboard shows error rates]
  - [The site is available in French, The site is available in German]
  - [Uses pytest for testing, Uses Sphinx for documentation]
  - [The mobile team uses Swift, The web team switched to Svelte]
  - [The scheduler is written in Java, The scheduler is deployed with Nomad]
  - [The library is tested on Node 20, The library is tested on Node 22]
  - [Added a new endpoint for refunds, Added a new endpoint for coupons]
  - [Upgraded Django to 5.1, Upgraded Celery to 5.4]
  - [The EU cluster is healthy, The US cluster is down]
  - [The repo has a Makefile, The repo has a Dockerfile]
  - [The project uses React, The project uses TypeScript]
  - [The job needs 4 CPUs, The job needs 16 GB of memory]
