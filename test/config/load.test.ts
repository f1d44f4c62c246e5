import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { bindingFor } from '../../lib/config/bindings.ts';
import { load, mistakes } from '../support/config.ts';
import { damagedText, mutationsOf, SEED } from '../support/fuzz.ts';

const CLEAN = `workflows:
  definitions:
    gate:
      enabled: true
      triggers:
        - weeklySchedule: [{ day: 1, enabled: true, timezone: Europe/Brussels, segments: [{ start: 0, end: 3600 }] }]
      stages:
        - operation: ask
          timeout: 90s
        - operation: tell
          dispatch: conditional
          needs:
            - operation: ask
              condition: { path: results.ask.score, op: gt, value: 0.5 }
forwarder:
  integrations:
    acme:
      provider: webhook
      destinations:
        analyse: { url: "https://acme.example/analyse" }
  bindings:
    - operation: ask
      integration: acme
      destination: analyse
      organisationId: "067540473473213020101234"
      includeSignedUrl: true
      maxRetries: 5
`;
const withStage = (stage) => ({
  workflows: { definitions: { w: { stages: [{ operation: 'a' }, { operation: 'b', ...stage }] } } },
});
const withCondition = (condition) => withStage({ dispatch: 'conditional', needs: [{ condition }] });
const warningsOf = (files, options?) =>
  load(files, options)
    .warnings.map(({ message }) => message)
    .join('\n');

describe('a file as people save it reads the same as a clean one', () => {
  test.each([
    ['a byte-order mark', `\ufeff${CLEAN}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['UTF-16 from PowerShell', Buffer.from(`\ufeff${CLEAN.replaceAll('\n', '\r\n')}`, 'utf16le')],
    ['JSON with tabs', JSON.stringify(parse(CLEAN), null, '\t')],
    ['quoted booleans and numbers', CLEAN.replaceAll('true', '"true"').replace(': 5', ': "5"').replace('90s', '"90"')],
    ['an id of digits without quotes', CLEAN.replace(/"(\d{24})"/, '$1')],
    ['document markers and empty keys', `---\n${CLEAN}services:\nmedia:\n...\n`],
    [
      'anchors and merge keys',
      `shared: &acme { integration: acme, maxRetries: 1 }\n${CLEAN.replace('integration: acme', '<<: *acme')}`,
    ],
  ])('%s', (_name, text) => {
    expect(load(text).config).toEqual(load(CLEAN).config);
  });

  test('with the defaults of the contract', () => {
    const { config, warnings } = load(CLEAN);
    expect(warnings).toEqual([]);
    expect(config).toMatchObject({
      retentionMs: 30 * 86_400_000,
      engine: { queue: 'kcloud-workflows-queue.fifo' },
      operations: [{ queue: 'kcloud-ask-queue.fifo' }, { queue: 'kcloud-tell-queue.fifo' }],
      workflows: [
        {
          name: 'gate',
          stages: [
            { dispatch: 'always', timeoutMs: 90_000 },
            { needsMode: 'any', timeoutMs: 86_400_000 },
          ],
        },
      ],
      destinations: [{ timeoutMs: 15_000, allowPrivateNetwork: false }],
      bindings: [
        {
          organisationId: '067540473473213020101234',
          signedUrlTtlMs: 900_000,
          retryDelaysMs: [5000, 30_000, 120_000, 600_000, 1_800_000],
        },
      ],
    });
  });

  test('an operand keeps its type, except where the path can only hold text', () => {
    const operand = (path, value) =>
      JSON.stringify(
        load(CLEAN.replace(/\{ path: results.*/, `{ path: ${path}, op: eq, value: ${value} }`)).config.workflows[0]
          .stages[1].needs[0].condition.value,
      );
    expect(['"3"', '3', '9007199254740993', 'null'].map((value) => operand('results.ask.n', value))).toEqual([
      '"3"',
      '3',
      '9007199254740993',
      'null',
    ]);
    expect(operand('user.organisationId', '675404734732130201012345')).toBe('"675404734732130201012345"');
  });
});

describe("Hub's Helm values", () => {
  const values = (env) => `mongodb: { uri: "mongodb://db" }
kerberoshub:
  api: { repository: hub-api, replicas: 2 }
  forwarder: { enabled: false, repository: hub-mqtt-forwarder }
  workflows:
    enabled: true
    stages:
      forwarder: { enabled: true }
      unused: { enabled: false }
  services:
    workflows: { queue: hub-workflows-queue, repository: hub-workflows, tag: v1 }
    forwarder:
      enabled: true
      pullPolicy: IfNotPresent
      logLevel: info
      queue: kcloud-forwarder-queue.fifo
      volumes: [{ name: config }]
      sidecars: []
      env: ${JSON.stringify(env)}
`;
  const json = { ...parse(CLEAN).forwarder, callback: { baseUrl: 'https://api.example.com/hub/' } };
  json.bindings[0].operation = 'forwarder';
  const rabbit = {
    FORWARDER_COMPLETION_MODE: 'delivered',
    FORWARDER_MAX_RETRIES: '2',
    FORWARDER_RABBITMQ_HOST: 'broker.example:5671',
    FORWARDER_RABBITMQ_USERNAME: 'publisher',
    FORWARDER_RABBITMQ_PASSWORD: 'HUSH',
    FORWARDER_RABBITMQ_QUEUE: 'invocations',
    FORWARDER_RABBITMQ_DECLARE_QUEUE: 'false',
  };

  test("they load with the forwarder's JSON found by its base name", () => {
    const { config, warnings } = load({
      'values.yaml': values({ FORWARDER_CONFIG_FILE: '/etc/forwarder/config.json' }),
      'config.json': json,
    });
    expect(warnings).toEqual([]);
    expect(config).toMatchObject({
      engine: { queue: 'hub-workflows-queue.fifo' },
      workflows: [{ key: 'default', stages: [{ operation: 'forwarder' }] }],
      callbackBaseUrl: 'https://api.example.com/hub',
      bindings: [{ operation: 'forwarder' }],
    });
    expect(load({ 'values.yaml': values({}), 'other.json': json }, { forwarderFile: 'other.json' }).config).toEqual(
      config,
    );
  });

  test('variables alone describe RabbitMQ, the process overrides them, and the password stays out', () => {
    const { config, warnings, literalSecrets } = load(
      { 'values.yaml': values(rabbit) },
      { env: { FORWARDER_RABBITMQ_QUEUE: 'other' } },
    );
    expect(config.destinations).toMatchObject([
      {
        host: 'broker.example:5671',
        tls: true,
        vhost: '/',
        queue: 'other',
        deadLetterQueue: 'other.forwarder-dead-letter',
      },
    ]);
    expect(config.bindings).toMatchObject([
      { completionMode: 'delivered', maxRetries: 2, fields: [{ path: 'inputs' }, { path: 'results' }] },
    ]);
    expect(literalSecrets).toEqual({ FORWARDER_RABBITMQ_PASSWORD: 'HUSH' });
    expect(JSON.stringify([config, warnings])).not.toContain('HUSH');
    expect(warnings[0].message).toContain('stagewire secrets set FORWARDER_RABBITMQ_PASSWORD');
  });

  test("a service goes by its stage's key, also when the operation is another", () => {
    const { config, warnings } = load({
      workflows: { stages: { speed: { operation: 'speed-check' } } },
      services: { speed: { queue: 'mine' } },
    });
    expect([config.operations, warnings]).toMatchObject([[{ name: 'speed-check', queue: 'mine.fifo' }], []]);
  });

  test('several files merge: maps key by key, a later list whole, and null removes', () => {
    const overlay =
      'workflows:\n  definitions:\n    gate: { triggers: null, stages: [{ operation: ask }] }\nretention: 1d\n';
    const { config } = load({ 'a.yaml': CLEAN, 'b.yaml': overlay });
    expect(config).toMatchObject({ retentionMs: 86_400_000, bindings: [{ operation: 'ask' }] });
    expect(config.workflows).toMatchObject([
      { triggers: [{ type: 'automatic' }], stages: [{ timeoutMs: 86_400_000 }] },
    ]);
  });

  test('a slip in one of our keys is still reported', () => {
    expect(mistakes({ 'values.yaml': values({}).replace('queue: kcloud', 'qeue: kcloud') })).toEqual([
      'values.yaml:16: error: services.forwarder.qeue is not a known key; did you mean "queue"?',
    ]);
  });
});

describe('mistakes', () => {
  test('are all reported at once, each with its file, line and nearest spelling', () => {
    const text = CLEAN.replace('timeout:', 'timeuot:')
      .replace('results.ask', 'result.ask')
      .replace('op: gt', 'op: gtt')
      .replace('integration: acme', 'integration: acne');
    expect(mistakes(text)).toEqual([
      'stagewire.yaml:9: error: workflows.definitions.gate.stages[0].timeuot is not a known key; did you mean "timeout"?',
      'stagewire.yaml:14: error: workflows.definitions.gate.stages[1].needs[0].condition.path cannot start at "result"; did you mean "results"?',
      'stagewire.yaml:14: error: workflows.definitions.gate.stages[1].needs[0].condition.op cannot be "gtt"; did you mean "gt"?',
      'stagewire.yaml:23: error: forwarder.bindings[0].integration names "acne", which is not defined; did you mean "acme"?',
    ]);
  });

  const bomb = `a: &a [1,1,1,1,1,1,1,1,1]\n${[...'bcdefghi'].map((name, index) => `${name}: &${name} [${`*${'abcdefgh'[index]},`.repeat(9)}]`).join('\n')}`;
  test.each([
    ['a quoted number for gt', withCondition({ path: 'results.a.n', op: 'gt', value: '3' }), 'remove the quotes'],
    ['a scalar for in', withCondition({ path: 'key', op: 'in', value: 'a' }), 'must be a list'],
    ['a lookahead', withCondition({ path: 'key', op: 'matches', value: '(?=a)' }), 'not an RE2 pattern'],
    [
      'a long pattern',
      withCondition({ path: 'key', op: 'matches', value: 'a'.repeat(1001) }),
      'limit of 1000 characters',
    ],
    [
      'a pattern that expands',
      withCondition({ path: 'key', op: 'matches', value: '.{1000}'.repeat(5) }),
      'limit of 2000 steps',
    ],
    [
      'a path into credentials',
      withCondition({ path: 'user.storage.secret_key', op: 'exists' }),
      'cannot start at "user.storage"',
    ],
    ['a repeated operation', withStage({ operation: 'a' }), 'runs each operation once'],
    ['a reserved operation', withStage({ operation: 'event' }), 'reserved'],
    ['a long timeout', withStage({ timeout: '31d' }), 'between 1s and 30d'],
    [
      '101 stages',
      {
        workflows: { definitions: { w: { stages: Array.from({ length: 101 }, (_, n) => ({ operation: `s${n}` })) } } },
      },
      'limit of 100',
    ],
    ['a missing handler', { ...withStage({}), services: { a: { handler: './a.ts' } } }, 'not a file'],
    [
      'two operations on one queue',
      { ...withStage({}), services: { a: { queue: 'q' }, b: { queue: 'q.fifo' } } },
      'collides',
    ],
    [
      'an unknown destination',
      CLEAN.replace('destination: analyse', 'destination: analyze'),
      'did you mean "analyse"?',
    ],
    ['an unknown provider', CLEAN.replace('webhook', 'webhok'), 'did you mean "webhook"?'],
    ['an unknown zone', CLEAN.replace('Brussels', 'Brusels'), 'IANA time zone'],
    ['plain http', CLEAN.replace('https:', 'http:'), 'must use https://'],
    [
      'loopback http in a deployment',
      CLEAN.replace('https://acme.example', 'http://127.0.0.1'),
      'only on the local stack',
    ],
    ['a repeated key', `${CLEAN}forwarder: {}\n`, 'stagewire.yaml:28: error: "forwarder" is already set on line 15'],
    [
      'a tab as indentation',
      'workflows:\n\tenabled: true\n',
      'stagewire.yaml:2: error: this is not valid YAML: this line is indented with a tab',
    ],
    [
      'a no-break space',
      CLEAN.replace('timeout: ', 'timeout:\u00a0'),
      'stagewire.yaml:9: error: this is not valid YAML: this line has a no-break space',
    ],
    ['a Markdown fence', `\`\`\`yaml\n${CLEAN}\`\`\`\n`, 'a Markdown fence'],
    ['Windows-1252', Buffer.from('# café\n', 'latin1'), 'save it as UTF-8'],
    ['too many bytes', `#${' '.repeat(2_097_152)}`, 'limit of 2,097,152 bytes'],
    ['an alias bomb', bomb, 'limit of 500000 values'],
    ['deep nesting', `a: ${'['.repeat(100_000)}`, 'limit of 64 levels'],
  ])('%s is refused with its cause', (_name, config, cause) => {
    expect(mistakes(config).join('\n')).toContain(cause);
  });

  test('a no-break space in place of any space is named, or changes nothing', () => {
    const { config } = load(CLEAN);
    for (const { 0: spaces, index } of CLEAN.matchAll(/ +/g)) {
      const text = CLEAN.slice(0, index) + '\u00a0'.repeat(spaces.length) + CLEAN.slice(index + spaces.length);
      const said = mistakes(text).join('\n');
      if (said) expect(said, text).toContain('no-break space');
      else expect(load(text).config, text).toEqual(config);
    }
  });

  test('a no-break space after the only key of a map is named', () => {
    expect(mistakes(`${CLEAN}media:\n  bucket:\u00a0clips\n`)).toEqual([
      'stagewire.yaml:28: error: media must be an object, not text with a no-break space',
    ]);
  });

  test('a no-break space inside text is kept', () => {
    const text = CLEAN.replace('op: gt, value: 0.5', 'op: eq, value: 10\u00a0km');
    expect(JSON.stringify(load(text).config)).toContain('"10\u00a0km"');
  });

  test.each([':', ' ', '=', ' :'])(
    'a binding does not lose its tenant to %j in place of a colon and a space',
    (slip) => {
      const text = `${CLEAN}    - { operation: ask, integration: acme, destination: analyse, organisationId${slip}HUSH }\n`;
      expect(mistakes(text)).toEqual([
        'stagewire.yaml:28: error: an entry in { } needs a colon and a space after its key; text with a comma needs quotes',
      ]);
    },
  );

  test('a secret written where its name belongs is not repeated', () => {
    const lines = mistakes(
      CLEAN.replace('analyse" }', 'analyse", headersFromEnv: { Authorization: "Bearer HUSH" } }').replace(
        'https://',
        'https://me:HUSH@',
      ),
    );
    expect(lines).toHaveLength(2);
    expect(lines.join()).not.toContain('HUSH');
  });

  test.each([
    [withStage({ dispatch: 'conditional', needs: [{ operation: 'clasify' }] }), 'which no stage produces'],
    [withCondition({ path: 'device.name', op: 'exists' }), 'can never match'],
    [withCondition({ path: 'inputs.classify.details.classified', op: 'exists' }), 'step into it with *'],
    [withCondition({ path: 'results.a.list.0', op: 'exists' }), 'by its index'],
    [withStage({ needs: [{ operation: 'a' }] }), 'add dispatch: conditional'],
    ['', 'there is no workflow'],
  ])('what is valid but will not work is a warning (%#)', (config, warning) => {
    expect(warningsOf(config)).toContain(warning);
  });

  test('any value in any place, and any damage to the text, is accepted or reported', async () => {
    const texts = fc.oneof(
      mutationsOf(parse(CLEAN)).map((value) => JSON.stringify(value)),
      damagedText(CLEAN),
    );
    await fc.assert(
      fc.property(texts, (text) => {
        for (const line of mistakes(text)) expect(line).toMatch(/^stagewire\.yaml(:\d+)?: (error|warning): \S.* \S/);
      }),
      { seed: SEED, numRuns: 800 },
    );
  });
});

describe('bindings', () => {
  const withBindings = (...selectors) => {
    const file = parse(CLEAN);
    file.forwarder.bindings = selectors.map((selector, maxRetries) => ({
      operation: 'ask',
      integration: 'acme',
      destination: 'analyse',
      maxRetries,
      ...selector,
    }));
    return file;
  };

  test('the most specific match wins', () => {
    const { config } = load(withBindings({}, { organisationId: 'o' }, { organisationId: 'o', projectId: 'p' }));
    const chosen = (organisationId, projectId) =>
      bindingFor(config, { tenant: { organisationId, projectId }, workflow: config.workflows[0] }, 'ask').maxRetries;
    expect([chosen('x', 'p'), chosen('o', 'q'), chosen('o', 'p')]).toEqual([0, 1, 2]);
  });

  test('a tie is an error, unless a more specific binding settles it', () => {
    const rivals = [{ organisationId: 'o' }, { workflowId: 'gate' }];
    expect(mistakes(withBindings({}, {})).join()).toContain('ties with bindings[0]');
    expect(mistakes(withBindings(...rivals)).join()).toContain('ties with');
    expect(mistakes(withBindings(...rivals, { ...rivals[0], ...rivals[1] }))).toEqual([]);
  });
});
