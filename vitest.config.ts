import { globSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';

/** The helpers that start a stack, a broker, a browser or the command line, or that synthesize templates. */
const HEAVY_IMPORT = /from '[./]+(support\/(stack|stack-process|broker|browser|cli)|(cdk\/)?synth)\.ts'/;

const tests = globSync('test/**/*.test.ts', { cwd: import.meta.dirname }).map((file) => file.replaceAll('\\', '/'));

function projectOf(file: string): string {
  if (file === 'test/chaos/outage.test.ts') return 'outage';
  if (file.startsWith('test/chaos/')) return 'faults';
  const source = readFileSync(new URL(file, import.meta.url), 'utf8');
  return file.startsWith('test/e2e/') || HEAVY_IMPORT.test(source) ? 'stack' : 'unit';
}

function project(
  name: string,
  include = tests.filter((file) => projectOf(file) === name),
): TestProjectInlineConfiguration {
  // The outage fills the machine by itself, and its promise is one of seconds, so it runs after the others.
  return { extends: true, test: { name, include, sequence: { groupOrder: name === 'outage' ? 1 : 0 } } };
}

export default defineConfig({
  resolve: { alias: { 'stagewire/stage': new URL('lib/sdk/stage.ts', import.meta.url).pathname } },
  test: {
    projects: [
      ...['unit', 'stack', 'faults', 'outage'].map((name) => project(name)),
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
