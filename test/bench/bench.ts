// `npm run bench`: each row beside its target. docs/internals/performance.md gives the method.

import { Command, Option } from 'commander';
import { table } from '../../lib/cli/output.ts';
import { progressLine } from '../support/progress.ts';
import { measureEconomy } from './economy.ts';
import { measureFootprint } from './footprint.ts';
import { measureGrowth } from './growth.ts';
import { measureNeighbours } from './neighbours.ts';
import { measureThroughput } from './speed.ts';

const ROWS = [
  { name: 'calls', atMost: 6, measure: measureEconomy },
  { name: 'callsPerStage', atMost: 7, measure: measureEconomy },
  { name: 'cost', atMost: 12, measure: measureEconomy },
  { name: 'costInResponse', atMost: 10, measure: measureEconomy },
  { name: 'costSlowWorker', atMost: 25, measure: measureEconomy },
  { name: 'costPulled', atMost: 20, measure: measureEconomy },
  { name: 'writeUnits', atMost: 1.5, measure: measureEconomy },
  { name: 'coldStart', atMost: 1.35, measure: measureFootprint },
  { name: 'throughput', atLeast: 0.7, measure: measureThroughput },
  { name: 'sickNeighbours', atMost: 1.5, measure: measureNeighbours },
  { name: 'growth', atMost: 12, measure: measureGrowth },
  { name: 'memory', atMost: 256, measure: measureFootprint },
];

const { json, only } = new Command('npm run bench --')
  .option('--json', 'print {rows: [{name, value, target, met}], details}')
  .addOption(new Option('--only <names...>', 'measure only these rows').choices(ROWS.map(({ name }) => name)))
  .parse()
  .opts();

const chosen = ROWS.filter(({ name }) => only?.includes(name) ?? true);
const [values, details] = [{}, {}];
for (const [measure, rows] of Map.groupBy(chosen, (row) => row.measure)) {
  progressLine().say(`Measuring ${rows.map(({ name }) => name).join(', ')}…`);
  const measured = await measure();
  Object.assign(values, measured.values);
  Object.assign(details, measured.details);
}

const rounded = (_key, value) => (typeof value === 'number' ? Number(value.toFixed(2)) : value);
const rows = chosen.map(({ name, atMost, atLeast }) => {
  const value = values[name];
  return { name, value, target: atMost ?? atLeast, met: atMost === undefined ? value >= atLeast : value <= atMost };
});
if (json) {
  console.log(JSON.stringify({ rows, details }, rounded));
} else {
  const lines = rows.map(({ name, value, target, met }, index) => [
    name,
    String(rounded(name, value)),
    `${chosen[index].atMost === undefined ? '≥' : '≤'} ${target}`,
    met ? 'met' : 'MISSED',
  ]);
  const remarks = Object.entries(details).map(([name, detail]) => [
    name,
    JSON.stringify(detail, rounded)
      .replace(/[{}"]/g, '')
      .replace(/([:,])(?! )/g, '$1 '),
  ]);
  console.log(
    `${table(['ROW', 'VALUE', 'TARGET', ''], lines)}\n\n${table([], remarks)}\n\nMeasured on emulators, which are not AWS.`,
  );
}
