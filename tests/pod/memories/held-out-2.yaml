# Model-written and model-labelled, before any tuning. Nothing is tuned on this set. A team and its software.
# The format is that of held-out-1.yaml.
memories:
  monorepo: claim, All services live in one repository called atlas
  trunk: pattern, Branches are short-lived and merged into main daily
  squash: preference, Pull requests are squashed when merged
  two-approvals: claim, Changes to billing need two approvals
  no-orm: preference, Write raw SQL; the team distrusts ORMs
  migrations: claim, Schema changes are applied with Flyway at start-up
  feature-flags: claim, Unfinished work is hidden behind LaunchDarkly toggles
  sentry: claim, Uncaught exceptions are reported to Sentry
  pager: pattern, PagerDuty wakes whoever holds the weekly rota
  sla: claim, Customers are promised 99.9% uptime
  gdpr: claim, Personal data must stay in the Frankfurt region
  pii-logs: preference, Never write email addresses to the logs
  okta: claim, Staff sign in through Okta with a hardware key
  stripe: claim, Card charges go through Adyen
  emails: claim, Transactional mail is sent with Postmark
  cdn: claim, Images are served from Cloudflare's edge
  i18n: claim, The app is translated into Dutch and Polish
  a11y: preference, Every screen must work with a screen reader
  safari: claim, The date picker is broken in Safari 16
  memory-leak: state, The export worker grows by 200 MB an hour and is restarted nightly
  slow-report: metric, The monthly revenue report takes 40 seconds to load
  incident-dns: event, An expired domain took the site offline for two hours in April
  pentest: event, An outside firm found an XSS hole in the comments form in June
  seed-data: claim, make seed fills a local database with fake customers
  devcontainer: claim, New starters open the devcontainer and run make bootstrap
  adr: pattern, Design decisions are written up in docs/adr
  semver: pattern, Tags follow major.minor.patch
  changelog: preference, Every user-facing change gets a line in CHANGES.md
  licence: claim, GPL dependencies are not allowed
  biggest-customer: entity, Norda Logistics brings in a third of revenue
  competitor: entity, Deals are most often lost to Freightly
  runway: metric, The company has 18 months of cash left
  hiring: state, Two backend roles are open
  marta: entity, Marta knows the routing algorithm better than anyone
  joao: entity, Joao is on parental leave until November
  lunch: pattern, The team eats together on Thursdays
  freeze: state, Nothing ships between 20 December and 3 January
  rollback: claim, A bad release is undone with helm rollback
  load-test: claim, k6 scripts simulate 5,000 users before each launch
  mocks: preference, Prefers real databases to mocks in tests
  utc: preference, Timestamps are always stored in UTC
  money: preference, Amounts are integers in cents, never floats
  retries: claim, Outgoing webhooks are tried five times with backoff
  android: claim, The driver app supports Android 10 and later
  analytics: claim, Funnels and retention are tracked in Amplitude
literal:
  How many approvals do billing changes need?: two-approvals
  How are schema changes applied?: migrations
  What uptime do we promise?: sla
  What is broken in Safari?: safari
  How long does the revenue report take?: slow-report
  When is Joao back?: joao
  Who knows the routing algorithm?: marta
  Can I add a GPL dependency?: licence
  How many times are webhooks retried?: retries
  Which Android versions are supported?: android
  How are timestamps stored?: utc
  Are pull requests squashed?: squash
  Where are design decisions written?: adr
  What is wrong with the export worker?: memory-leak
  Which roles are open?: hiring
  How is transactional mail sent?: emails
  Should I use mocks in tests?: mocks
  When does the team eat together?: lunch
  Can email addresses go in the logs?: pii-logs
  How do I roll back a release?: rollback
paraphrased:
  Should I add SQLAlchemy models?: no-orm
  How do I merge something that is not ready for users?: feature-flags
  Where do I look for crashes?: sentry
  Who gets alerted at night?: pager
  Can we store user records in Virginia?: gdpr
  How does employee authentication work?: okta
  Who is our payment provider?: stripe
  Which languages does the product come in?: i18n
  Do we care about blind users?: a11y
  Have we had any outages?: incident-dns
  Any known security vulnerabilities?: pentest
  How do I get sample data on my machine?: seed-data
  What is the onboarding procedure?: devcontainer
  How are versions numbered?: semver
  Who is our most important client?: biggest-customer
  Who are our rivals?: competitor
  How are the finances?: runway
  Can I deploy over Christmas?: freeze
  How do we check that it copes with heavy traffic?: load-test
  What type should a price column be?: money
changed:
  - [queue, claim, Background jobs go through RabbitMQ, sqs, Workers pull their tasks from SQS, "What do background jobs run on?"]
  - [go-version, claim, The services are built with Go 1.21, toolchain, The services are built with Go 1.24, "Which Go version do we use?"]
  - [chat, claim, The team talks on Slack, teams, Day-to-day chat happens in Microsoft Teams, "Where does the team chat?"]
  - [sprint, pattern, Sprints last two weeks, cadence, A sprint is three weeks long, "How long is a sprint?"]
  - [cto, entity, The CTO is Anders Holm, leadership, Priyanka Rao is the CTO, "Who is the CTO?"]
  - [search-engine, claim, Product search uses Elasticsearch, typesense, Typesense answers the product search queries, "What does product search use?"]
  - [release-day, pattern, Releases go out on Tuesdays, shipping, We ship every Thursday, "Which day do releases go out?"]
  - [wiki, claim, Documentation is kept in Confluence, notion, All the docs are in Notion, "Where is the documentation?"]
  - [upload-limit, claim, Uploads are limited to 10 MB, max-file, The largest file accepted is 50 MB, "What is the upload limit?"]
  - [css, claim, The web app is styled with Sass, tailwind, Styles in the web app are Tailwind classes, "How is the web app styled?"]
  - [e2e, claim, End-to-end tests are written in Cypress, playwright, Rewrote the end-to-end tests in Playwright, "What are the end-to-end tests written in?"]
  - [office, claim, The office is in Rotterdam, hq, Headquarters is a canal house in Utrecht, "Where is the office?"]
  - [session-length, claim, Sessions expire after 30 minutes, idle-timeout, Users stay signed in for 8 hours, "When do sessions expire?"]
  - [mobile-owner, entity, Lars maintains the driver app, app-owner, The driver app is looked after by Chioma, "Who maintains the driver app?"]
  - [price, metric, The Pro plan costs 49 euros a month, pro-plan, The Pro plan costs 59 euros a month, "How much is the Pro plan?"]
  - [infra-code, claim, Infrastructure is defined in Terraform, pulumi, We no longer use Terraform; it is all Pulumi, "How is infrastructure defined?"]
  - [api-style, claim, The public API is REST, graphql, Clients talk to the public API in GraphQL, "What style is the public API?"]
  - [maps, claim, Routes are drawn on Google Maps, mapbox, Map tiles and routes come from Mapbox, "Which maps do we use?"]
  - [demo-env, state, The demo environment is down, demo-ok, The demo environment is working, "Is the demo environment up?"]
  - [dashboards, claim, Metrics are graphed in Datadog, grafana, Switched the dashboards to Grafana, "Where are metrics graphed?"]
both_true:
  - [The billing service depends on Redis, The billing service depends on Kafka]
  - [The admin site listens on port 8001, The public site listens on port 8080]
  - [Marta can approve infrastructure changes, Lars can approve infrastructure changes]
  - [The importer accepts CSV files, The importer accepts XML files]
  - [The SDK supports Python 3.11, The SDK supports Python 3.12]
  - [Unit tests take 2 minutes, Integration tests take 14 minutes]
  - [Never commit generated files, Never commit credentials]
  - [We have customers in Belgium, We now have customers in Austria as well]
  - [The tracking service is written in Go, The pricing service is written in Kotlin]
  - [Ticket 412 is about duplicate invoices, Ticket 587 is about duplicate invoices]
  - [The linter checks import order, The linter checks line length]
  - [Chioma joined the mobile team, Pieter joined the data team]
  - [Staging has 2 replicas, Production has 12 replicas]
  - [The API returns 404 for unknown ids, The API returns 409 for duplicate ids]
  - [Uses jq for JSON, Uses ripgrep for searching]
  - [Version 2.3 was released in May, Version 2.4 was released in August]
  - [The warehouse sync runs hourly, The invoice job moved to 3 am]
  - [Alerts go to the ops channel, Alerts are also sent by SMS]
  - [The company sponsors GopherCon, The company sponsors FOSDEM]
  - [Audit records are kept for 7 years, Access logs are kept for 90 days]
