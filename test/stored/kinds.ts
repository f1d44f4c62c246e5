// Every kind of thing that a deployment stores. A recording must have each, so add a line here with a new kind.

/** Patterns over an item's `pk sk`, and then over its attributes as `name=value` lines. */
const ITEMS = {
  'a run with attempts': [/^run#/, /^a\d+=/m],
  'a run with a lease': [/^run#/, /^l\d+=/m],
  'a run that owes an event': [/^run#/, /^er\d+=/m],
  'a run that owes a setback': [/^run#/, /^f\d+=/m],
  'a run with a held stage': [/^run#/, /^s\d+=.*"held":/m],
  "a run in its camera's line": [/^run#/, /^s\d+=.*"gate":/m],
  "a run with its camera's turn": [/^run#/, /^s\d+=.*"previous":/m],
  "a run of a tenant's workflow": [/^run#/, /^head=.*"owner":/m],
  "a replay's run": [/^run#/, /^head=.*"replay":\{/m],
  'a destination under a rotated key': [/^dest#\w+ config$/, /^sealed=k2\./m],
  'a destination in SQS': [/^dest#\w+ config$/, /^head=.*"sqs"/m],
  'a destination that is down': [/^dest#\w+ state$/, /^flow=.*"open"/m],
  "the operator's pause": [/^dest#\w+ state$/, /^lockedAt=/m],
  'a failing destination on the watchlist': [/^dest#\w+ state#watch$/, /"isFailing":true/],
  'a backlog row': [/^dest#\w+ held#\d/],
  'a row that workers pull': [/^dest#\w+ held#pull#/],
  'a roster': [/^share#\w+ pump$/],
  'the claims that wait': [/^share#\w+ claims$/],
  "an organisation's count of destinations": [/^share#\w+ destinations$/],
  'a setback': [/^setback#/, /^head=/m],
  'a tenant': [/^tenants /],
  'a day of usage': [/^usage#\d{4}-\d\d /, /^tally=/m],
  "an erased run's usage": [/^usage#\d{4}-\d\d-\d\d#/],
  limits: [/^account#\w+ limits$/],
  "a day's count": [/^account#\w+ day#/],
  "a rate's count": [/^account#\w+ rate#/],
  'the deployed operations': [/^deployed operations$/],
  "a camera's last claim": [/^camera#\w+ last$/],
  "a camera's earlier claim": [/^camera#\w+ fired#/],
  "a camera's turn": [/^camera#\w+ turn$/],
  "a place in a camera's line": [/^camera#\w+ waits#/],
  'a clip that resolved its stage': [/^camera#\w+ done#/],
  "a tenant's workflows": [/^workflows#\w+ definitions$/],
  'a device': [/^devices#\S+ key#/],
  'the note that devices are in use': [/^devices inUse$/],
  "a tenant's token for some operations": [/^token#/, /"operations":\[.*"issuedBy":.*"byTenant":true/],
  'a marker': [/^marker#/],
  "a marker's row": [/^markers#/],
  "a replayed marker's row": [/^markers#/, /^head=replay$/m],
  "a marker's earlier recording": [/^slots#/],
  'a link to a marker': [/^media#\w+ marker#/, /^sent=/m],
  'a detection that expires': [/^media#\w+ detection#/, /^dueShard=/m],
  'a patched field': [/^media#\w+ field#/],
  'an artifact': [/^media#\w+ artifact#/],
  'the note of a replay': [/^media#\w+ replay#/],
  'an erasure': [/^erasure#\w+ task$/],
  'an erased run': [/^erasure#\w+ run#/],
  'a purge': [/^purged#.+ last$/],
};

const OBJECTS = {
  "a run's document": /^runs\//,
  'a large block': /^blocks\/.*\.json$/,
  "an artifact's object": /^blocks\/.*\/live\/.*\/artifact\./,
  "the object of a replay's artifact": /^blocks\/(?!.*\/live\/).*\/artifact\./,
};

/** Patterns over `queue body`. */
const MESSAGES = {
  'a hand-off': /^\S+-workflows-\S+ .*"operation":"event"/,
  "a consumer's reply": /^\S+-workflows-\S+ .*"results":/,
  'a wake': /^\S+-runs .*"wake":true\}/,
  'a wake that carries its run': /^\S+-runs .*"snapshot":/,
  "a handler's reply with artifacts": /^\S+-runs .*"artifacts":/,
  "a command's audit line": /^\S+-runs .*"audit":/,
  "a pump's wake": /^\S+-pumps .*"pump":/,
  "a forwarded stage's dispatch": /^\S+-ask-\S+ /,
  "an internal stage's dispatch": /^\S+-inside-\S+ .*"filing":/,
  'an event': /^\S+-events\S+ .*"sink":/,
};

export function missingKinds({ items, objects, messages }) {
  const linesOf = (item) => Object.entries(item).map(([name, { S, N }]) => `${name}=${S ?? N}`);
  const missing = (kinds, all, fits) => Object.keys(kinds).filter((name) => !all.some((one) => fits(one, kinds[name])));
  return [
    ...missing(
      ITEMS,
      items,
      (item, [key, attributes = /^/]) =>
        key.test(`${item.pk.S} ${item.sk.S}`) && attributes.test(linesOf(item).join('\n')),
    ),
    ...missing(OBJECTS, Object.keys(objects), (key, pattern) => pattern.test(key)),
    ...missing(MESSAGES, messages, ({ queue, body }, pattern) => pattern.test(`${queue} ${body}`)),
  ];
}
