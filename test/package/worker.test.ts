// `stagewire-worker` as a customer gets it: from its tarball, in an empty folder, on Node 20.
import { existsSync, globSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { transformSync } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import * as testing from '../../lib/sdk/testing.ts';
import * as sdk from '../../lib/sdk/worker.ts';
import { startNode } from '../support/cli.ts';
import { folderWith, ROOT } from '../support/files.ts';
import { freePorts } from '../support/ports.ts';
import { manual, startStack, webhooks } from '../support/stack.ts';
import { newSigningSecret, startWorker } from '../support/workers.ts';

const scratch = folderWith({
  'node/package.json': { allowScripts: { node: true } },
  'project/package.json': { type: 'module' },
});
const project = scratch.file('project');
const installed = join(project, 'node_modules/stagewire-worker');
const node20 = scratch.file('node/node_modules/.bin/node');

async function run(cwd, program, ...args) {
  const { code, stdout, stderr } = await startNode(args, { cwd, program, env: { npm_config_local_prefix: undefined } })
    .finished;
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

beforeAll(async () => {
  const install = ['install', '--no-audit', '--no-fund', '--prefer-offline'];
  await run(ROOT, 'npm', 'run', 'pack:worker', '--', '--pack-destination', scratch.file('packed'));
  await run(project, 'npm', ...install, join(scratch.file('packed'), readdirSync(scratch.file('packed'))[0]));
  await run(scratch.file('node'), 'npm', ...install, 'node@20');
  expect(await run(project, node20, '--version')).toMatch(/^v20\./);
}, 600_000);
afterAll(() => scratch.remove());

test('it is small, and brings no other package, no script and nothing of AWS', () => {
  expect(readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual([
    'stagewire-worker',
  ]);
  const files = globSync(`${installed}/**`).filter((file) => statSync(file).isFile());
  expect(files.reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThan(1_000_000);
  expect(JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'))).not.toHaveProperty('scripts');
  expect(
    files.filter((file) => file.endsWith('.js') && /@aws|aws-cdk|@smithy/.test(readFileSync(file, 'utf8'))),
  ).toEqual([]);
});

test('every link in its pages leads to one of its files', () => {
  const targets = globSync(`${installed}/**/*.md`).flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\(([^):#]+)[#)]/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(targets).toContain(join(installed, 'docs/reference/contract.md'));
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});

test('it exports what stagewire/worker and stagewire/testing do, and its kit judges a marker', async () => {
  const program = `import * as sdk from 'stagewire-worker';
    import * as testing from 'stagewire-worker/testing';
    const mark = (name) => testing.testWorker(() => ({ blocks: [{ type: 'marker', data: { name, startTimestamp: 1790258401 } }] }));
    const verdicts = [(await mark('a')).result.markers[0].name, await mark('').catch(({ message }) => message)];
    console.log(JSON.stringify([Object.keys(sdk), Object.keys(testing), verdicts]));`;
  expect(JSON.parse(await run(project, node20, scratch.write('project/exports.js', program)))).toEqual([
    Object.keys(sdk).sort(),
    Object.keys(testing).sort(),
    ['a', expect.stringContaining('name must not be empty')],
  ]);
});

test("its types check a user's code, with only Node's own beside them", async () => {
  scratch.write(
    'project/typed.ts',
    `import { createWorker, poll } from 'stagewire-worker';
    import { testWorker } from 'stagewire-worker/testing';
    poll(createWorker({ resultInResponse: true }, (_, { signal }) => signal.throwIfAborted()), { operation: 'a' });
    // @ts-expect-error
    createWorker({}, () => undefined);
    // @ts-expect-error
    await testWorker(({ runId }) => ({ result: { a: runId.nothing } }));`,
  );
  const flags = [
    '--noEmit',
    '--strict',
    '--module',
    'nodenext',
    '--types',
    'node',
    '--typeRoots',
    join(ROOT, 'node_modules/@types'),
  ];
  expect(await run(project, join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'typed.ts')).toBe('');
});

test('its examples finish a run', async () => {
  const [[port], SECRET] = [await freePorts(1), newSigningSecret()];
  const fields = { seen: { path: 'inputs.classify.properties' } };
  const forwarder = webhooks(`http://127.0.0.1:${port}/`, { hook: { fields } }, { signingSecretFromEnv: 'SECRET' });
  forwarder.integrations.inside = { provider: 'pull', destinations: { box: {} } };
  forwarder.bindings.push({ operation: 'analyse', integration: 'inside', destination: 'box', fields });
  const stack = await startStack(
    { workflows: { definitions: { both: manual({ operation: 'hook' }, { operation: 'analyse' }) } }, forwarder },
    { env: { SECRET } },
  );
  onTestFinished(stack.stop);
  const env = {
    STAGEWIRE_API_URL: stack.apiUrl,
    STAGEWIRE_TOKEN: stack.token,
    STAGEWIRE_SIGNING_SECRET: SECRET,
    PORT: String(port),
  };
  for (const name of ['webhook', 'pull']) {
    const { code } = transformSync(readFileSync(join(installed, `examples/workers/${name}.ts`), 'utf8'), {
      loader: 'ts',
    });
    await startWorker([scratch.write(`project/${name}.js`, code)], { program: node20, env });
  }
  expect((await stack.ended(await stack.launch('both'))).results).toEqual({
    hook: { decision: 'review' },
    analyse: { decision: 'review' },
  });
});
