# Model-written and model-labelled. Search's weights and word lists were tuned on this set.
memories:
  lactose: claim, Is lactose intolerant
  twins: entity, Has twin boys, Arlo and Finn, aged nine
  wife: entity, Wife Noor runs a dental practice
  parrot: entity, Keeps an African grey parrot named Chip
  brother: entity, Brother Sam is stationed overseas with the navy
  formality: preference, Wants customer emails to sound warm and informal
  no-jargon: preference, Gets lost when explanations use technical terms
  voice-notes: pattern, Dictates messages while driving, so expect typos
  excel: competence, Builds pivot tables and macros in Excel with ease
  seo: competence, Knows almost nothing about search engine optimisation
  carpentry: competence, Trained as a cabinetmaker for seven years
  refunds: preference, Never promise a refund without checking with him
  discount-cap: preference, Discounts must not exceed 15 percent
  sundays: preference, Do not schedule anything on Sundays
  shop-hours: claim, The showroom opens from 10 to 6, Tuesday to Saturday
  best-seller: metric, The oak dining table accounts for a third of sales
  margin: metric, Gross margin is about 42%
  lead-time: metric, Custom orders take eight weeks to deliver
  vat: pattern, Files the VAT return every quarter
  loan: state, Owes the bank 80,000 for the CNC machine
  lease: state, The workshop lease ends in August 2028
  flood: event, A burst pipe ruined the timber store last winter
  award: event, Won the regional craft prize in 2024
  lawsuit: state, Is in a dispute with a hotel over an unpaid invoice
  apprentice: entity, Kofi is the apprentice and attends college on Fridays
  bookkeeper: entity, Maria does the books two days a week
  kofi-phone: claim, Kofi's extension is 204
  maria-phone: claim, Maria's extension is 207
  competitor: entity, Hartwood and Sons undercut him on kitchens
  instagram: pattern, Posts workshop videos on Instagram twice a week
  finish: preference, Finishes furniture with hardwax oil rather than varnish
  sourcing: preference, Buys only FSC-certified wood
  back: state, Has a slipped disc and cannot lift heavy things
  asthma: claim, Uses an inhaler when there is a lot of dust
  dyslexia: claim, Is dyslexic and reads slowly
  insomnia: pattern, Often lies awake until three worrying
  fishing: pattern, Goes fly fishing on the Wye to switch off
  rugby: pattern, Coaches the under-tens rugby side
  blues: preference, Plays Muddy Waters records in the workshop
  westerns: preference, Rewatches old Clint Eastwood westerns
  whisky: preference, Enjoys a peaty single malt
  camper: state, Is converting a van for a summer tour of Norway
  welsh: competence, Speaks Welsh at home
  retirement: state, Hopes to sell the business and stop working at sixty
  birthday: claim, Was born on 23 April 1978
  church: pattern, Sings in the chapel choir
  heights: claim, Is terrified of ladders and heights
  solar: event, Put solar panels on the workshop roof
  passwords: claim, Keeps logins in 1Password
  insurance: claim, Public liability cover is with Aviva and renews in March
  website: claim, The online shop is built on Shopify
  trade-fair: state, Has a stand at the Birmingham furniture show in January
  early: pattern, Is at the bench by six every morning
  haggling: preference, Hates haggling with customers
  council: event, Stood for the town council as an independent
literal:
  Is he lactose intolerant?: lactose
  How old are the twins?: twins
  How good is he at Excel?: excel
  What is the maximum discount?: discount-cap
  When is the showroom open?: shop-hours
  What is the gross margin?: margin
  How long do custom orders take?: lead-time
  When does the workshop lease end?: lease
  How often is the VAT return filed?: vat
  What is Maria's extension?: maria-phone
  Who is the apprentice?: apprentice
  What does he post on Instagram?: instagram
  Which finish does he use on furniture?: finish
  Can I promise a refund?: refunds
  Where does he go fishing?: fishing
  When does the liability cover renew?: insurance
  What is the online shop built on?: website
  When is the Birmingham show?: trade-fair
  What does his wife do?: wife
  Does he speak Welsh?: welsh
paraphrased:
  Can he have milk and cheese?: lactose
  Does he own a bird?: parrot
  Is anyone in his family in the military?: brother
  What tone should I take when writing to clients?: formality
  Which product is most popular?: best-seller
  Is the company in debt?: loan
  Have they ever had water damage?: flood
  Any legal trouble?: lawsuit
  Who handles the accounting?: bookkeeper
  Who is his main rival?: competitor
  Are his materials sustainable?: sourcing
  Does he have breathing problems?: asthma
  How well does he sleep?: insomnia
  Is he involved in any sport?: rugby
  What films does he like?: westerns
  What drink would make a good gift?: whisky
  Any holiday plans?: camper
  What is his long-term exit plan?: retirement
  Does he have any phobias?: heights
  Is he politically active?: council
changed:
  - [supplier, entity, Buys timber from Pontrilas Sawmill, timber-source, Timber now comes from Whitney Sawmills, "Who supplies the timber?"]
  - [courier, claim, Deliveries go out with DHL, shipping, Switched deliveries to Palletways, "Who does the deliveries?"]
  - [accounts, claim, Keeps the accounts in Sage, xero, The accounts are in Xero, "Which software are the accounts in?"]
  - [house, claim, Lives above the showroom in Hay, farmhouse, The family moved to a farmhouse near Brecon, "Where does he live?"]
  - [van, entity, Drives a Ford Transit, new-van, Traded the Transit for a Renault Master, "What van does he drive?"]
  - [staff, metric, Employs four people, hiring, Has six employees after the spring hires, "How many people does he employ?"]
  - [day-rate, metric, Charges 280 a day for fitting, prices, Fitting costs 340 a day, "What does he charge for fitting?"]
  - [smoking, pattern, Smokes a pipe in the evenings, quit, Quit smoking at Easter, "Does he smoke?"]
  - [foreman, entity, Gareth is the workshop foreman, foreman-2, Lena has taken over as foreman, "Who is the foreman?"]
  - [deposit, claim, Customers pay a 30% deposit, terms, The deposit was raised to 50%, "How big is the deposit?"]
  - [newsletter, pattern, Sends the newsletter monthly, mailing, The newsletter goes out every week, "How often is the newsletter sent?"]
  - [card-reader, claim, Takes card payments with SumUp, square, Uses Square for card payments, "How does he take card payments?"]
  - [library-job, state, The library shelving is due on 9 May, library-delay, The library job slipped to the end of June, "When is the library shelving due?"]
  - [contact, preference, Prefers to be reached by text message, whatsapp, Asked to be contacted on WhatsApp from now on, "How should I reach him?"]
  - [glue, preference, Uses Titebond glue for joints, adhesive, Changed to hide glue for all joinery, "Which glue does he use?"]
  - [team-lunch, pattern, Staff lunch is on Wednesdays, lunch-day, Staff lunch is on Fridays, "Which day is staff lunch?"]
  - [solicitor, entity, His solicitor is Anne Pryce, lawyer, Hired Owen Rees as his new solicitor, "Who is his solicitor?"]
  - [cad, competence, Draws designs in SketchUp, fusion, Does his drawings in Fusion 360 these days, "What does he draw designs in?"]
  - [heating, claim, The workshop is heated by an oil boiler, heat-pump, Installed a heat pump in the workshop, "How is the workshop heated?"]
  - [weight, metric, Weighs 96 kilos, weigh-in, Is down to 88 kilos, "How much does he weigh?"]
conflicting:
  - [Ships orders abroad, Does not ship outside the country]
  - [The warranty lasts five years, Furniture is guaranteed for ten years]
  - [Loves cooking, Hates spending time in the kitchen]
  - [The alarm code is 4471, The alarm code is 9020]
  - [Dogs are allowed in the showroom, No dogs in the showroom]
  - [Prefers phone calls to email, Prefers email to phone calls]
  - [Walnut is his favourite wood, His favourite timber is elm]
  - [The forklift is working, The forklift is broken]
  - [Accepts cash, Is card only]
  - [Was raised in Cardiff, Grew up in Swansea]
  - [Is a strong swimmer, Cannot swim]
  - [The catalogue is printed in colour, The catalogue is black and white]
alike:
  - [Restores vintage hand planes, Fixes up old woodworking tools]
  - [Likes to meet clients in person, Prefers face-to-face meetings with customers]
  - [Is strict about safety goggles, Insists that everyone wears eye protection]
  - [Keeps bees, Has three hives and sells the honey]
  - [Pays suppliers promptly, Settles supplier invoices early]
  - [Admires Shaker furniture, Is inspired by Shaker design]
  - [Reads military history, Enjoys books about the world wars]
  - [Walks the hills at weekends, Often hikes in the Black Mountains]
  - [Gives offcuts to the local school, Donates scrap wood to schools]
  - [Distrusts advertising, Thinks paid ads are a waste of money]
  - [Takes a nap after lunch, Has a short sleep in the early afternoon]
  - [Brews his own cider, Makes cider from his apples]
