import { expect, test } from 'vitest';
import { load, mistakes } from '../support/config.ts';

const DAY = 86_400_000;
const WORKFLOWS = 'workflows: { definitions: { ask: { stages: [{ operation: ask }] } } }\n';

test.each([
  ['projectId: bank', 'projectId needs organisationId'],
  ['organisationId:', 'organisationId is empty'],
  ['organisationId: ""', 'organisationId is empty'],
  ['organisationId: " "', 'organisationId is empty'],
  ['organisationId: acme\n      projectId:', 'projectId is empty'],
])('a binding with %j is refused', (selector, cause) => {
  const forwarder = `forwarder:\n  bindings:\n    - operation: ask\n      selfService: true\n      ${selector}\n`;
  expect(mistakes(WORKFLOWS + forwarder)).toEqual([expect.stringContaining(cause)]);
});

test.each([
  ['7d', 7 * DAY, undefined],
  ['{ blocks: 90d }', 30 * DAY, 90 * DAY],
  ['{ runs: 1d, blocks: 2d }', DAY, 2 * DAY],
])('retention: %s', (text, retentionMs, blockRetentionMs) => {
  expect(load(`${WORKFLOWS}retention: ${text}`).config).toMatchObject({ retentionMs, blockRetentionMs });
});

test.each([
  ['soon', 'retention must be a duration'],
  ['[1d]', 'retention must be a duration'],
  ['{ blocks: soon }', 'retention.blocks must be a duration'],
  ['{ blocks: [1d] }', 'retention.blocks must be a duration'],
  ['{ block: 1d }', 'retention.block is not a known key; did you mean "blocks"'],
])('retention: %s is refused', (text, cause) => {
  expect(mistakes(`${WORKFLOWS}retention: ${text}`)).toEqual([expect.stringContaining(cause)]);
});
