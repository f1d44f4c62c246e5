import { globSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';

/** The helpers that start a stack, a broker, a browser or the command line, or that synthesize templates. */
const HEAVY_IMPORT = /from '[./]+(support\/(stack|stack-process|broker|browser|cli)|(cdk\/)?synth)\.ts'/;

/** These hold promises about rates and seconds, or fill the machine, so they run after the others, one at a time. */
const ALONE = {
  'test/e2e/isolation.test.ts': 'stack-alone',
  'test/e2e/run-data.test.ts': 'stack-alone',
  'test/chaos/outage.test.ts': 'faults-alone',
  'test/chaos/chaos.test.ts': 'faults-alone',
};

const tests = globSync('test/**/*.test.ts', { cwd: import.meta.dirname }).map((file) => file.replaceAll('\\', '/'));

function projectOf(file: string): string {
  if (file in ALONE) return ALONE[file as keyof typeof ALONE];
  if (file.startsWith('test/chaos/')) return 'faults';
  const source = readFileSync(new URL(file, import.meta.url), 'utf8');
  return file.startsWith('test/e2e/') || HEAVY_IMPORT.test(source) ? 'stack' : 'unit';
}

function project(
  name: string,
  include = tests.filter((file) => projectOf(file) === name),
): TestProjectInlineConfiguration {
  const alone = name.endsWith('-alone') && { maxWorkers: 1, sequence: { groupOrder: 1 } };
  return { extends: true, test: { name, include, ...alone } };
}

export default defineConfig({
  resolve: { alias: { 'stagewire/stage': new URL('lib/sdk/stage.ts', import.meta.url).pathname } },
  test: {
    projects: [
      ...['unit', 'stack', 'stack-alone', 'faults', 'faults-alone'].map((name) => project(name)),
      project('package', ['test/package/*.install.ts']),
    ],
    // The default leaves one core free, but these tests spend much of their time waiting.
    maxWorkers: availableParallelism(),
    testTimeout: 90_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
    // No test may reach real AWS, whatever the machine's own settings are.
    env: {
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
      AWS_EC2_METADATA_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
    },
  },
});
