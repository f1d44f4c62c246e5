import type { Command } from 'commander';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { type JsonObject, parseJson } from '../../contract/json.ts';
import { printable } from '../../contract/text.ts';
import { secretName } from '../../input/scalars.ts';
import { MAX_SECRET_BYTES } from '../../platform/secret-writer.ts';
import type { SecretValues } from '../../platform/secrets-manager.ts';
import { noteInLog } from '../audit.ts';
import { withStack } from '../connect.ts';
import { parseEnvFile } from '../env-file.ts';
import { readInput } from '../input.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { note, present } from '../output.ts';
import { terminal } from '../terminal.ts';

export function addSecrets(program: Command): void {
  const secrets = program
    .command('secrets')
    .description("keep the values that …FromEnv keys and services' secrets name");
  withExamples(
    withStackOptions(secrets.command('set'))
      .description('set a secret to what standard input holds, or many from a file')
      .argument('[name]')
      .option('--from <file>', 'NAME=value lines, or a JSON object; - is standard input')
      .action(set),
    'printf %s "$TOKEN" | stagewire secrets set ACME_AUTHORIZATION --stack stagewire',
    'stagewire secrets set ACME_CA < ca.pem',
    'stagewire secrets set --from production.env --stack stagewire',
  );
  withExamples(
    withStackOptions(secrets.command('list')).description('list the names, and never the values').action(list),
    'stagewire secrets list --stack stagewire',
  );
  withExamples(
    withStackOptions(secrets.command('remove')).description('delete a secret').argument('<name>').action(remove),
    'stagewire secrets remove ACME_CA --stack stagewire',
  );
}

/** The message does not repeat the argument, which may be `NAME=value`. */
function checkName(name: string): void {
  if (secretName.safeParse(name).success) return;
  throw new UsageError('usage', 'the argument must be a name, such as ACME_TOKEN; the value goes on standard input');
}

async function set(name: string | undefined, options: StackOptions & { from?: string }): Promise<void> {
  const { from } = options;
  if (name !== undefined && from !== undefined) throw new UsageError('usage', 'give a name or --from, and not both');
  const given = from === undefined ? await readOne(name ?? '') : await readMany(from);
  const names = [...given.keys()];
  await withStack(options, async (stack) => {
    await stack.secrets.update((values) => {
      for (const [key, value] of given) values.set(key, value);
    });
    await noteInLog(stack, { action: 'secret.set', subject: names.join(' ') });
  });
  const [verb, pronoun] = names.length === 1 ? ['is', 'it'] : ['are', 'them'];
  present(
    options,
    name ? { name } : { names },
    () => `${names.join(', ')} ${verb} set. The functions use ${pronoun} within five minutes.`,
  );
}

async function readOne(name: string): Promise<SecretValues> {
  checkName(name);
  if (terminal().stdin.isTTY) note('Type the value, then Enter and Ctrl-D.');
  // The line break that `echo` and editors add is no part of the value.
  const value = (await readInput('-', MAX_SECRET_BYTES)).replace(/\r?\n$/, '');
  if (!value) throw new UsageError('usage', `standard input is empty; pipe the value of ${name} into this command`);
  return new Map([[name, value]]);
}

async function readMany(file: string): Promise<SecretValues> {
  const source = file === '-' ? 'standard input' : file;
  const text = await readInput(file, 2 * MAX_SECRET_BYTES);
  const entries = Object.entries(
    text.trimStart().startsWith('{') ? (parseJson(text, source) as JsonObject) : parseEnvFile(text, source),
  );
  if (entries.length === 0)
    throw new UsageError('usage', `${source} holds no secret; write one NAME=value on each line`);
  return new Map(
    entries.map(([name, value]) => {
      // What stands in a name's place may be a piece of a value.
      if (!secretName.safeParse(name).success) {
        throw new UsageError(
          'usage',
          `${source} has a key that is no name such as ACME_TOKEN; put a value of several lines in quotes`,
        );
      }
      if (typeof value !== 'string' || !value)
        throw new UsageError('usage', `${name} in ${source} must be text, and not empty`);
      return [name, value];
    }),
  );
}

async function list(options: StackOptions): Promise<void> {
  const names = [...(await withStack(options, ({ secrets }) => secrets.read())).keys()].sort();
  present(
    options,
    { secrets: names.map((name) => ({ name })) },
    () => names.map(printable).join('\n') || 'There are no secrets. `stagewire secrets set` adds one.',
  );
}

async function remove(name: string, options: StackOptions): Promise<void> {
  checkName(name);
  await withStack(options, async (stack) => {
    await stack.secrets.update((values) => {
      if (values.delete(name)) return;
      throw new CommandError('not_found', `there is no secret ${name}; \`stagewire secrets list\` shows the names`);
    });
    await noteInLog(stack, { action: 'secret.removed', subject: name });
  });
  present(options, { name }, () => `The stored value of ${name} is deleted.`);
}
