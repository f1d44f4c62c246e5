import type { Command } from 'commander';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { printable } from '../../contract/text.ts';
import { secretName } from '../../input/scalars.ts';
import { MAX_SECRET_BYTES, readBack } from '../../store/secret-writer.ts';
import { withStack } from '../connect.ts';
import { readInput } from '../input.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { note, present } from '../output.ts';

export function addSecrets(program: Command): void {
  const secrets = program.command('secrets').description("keep the values that the configuration's …FromEnv keys name");
  withExamples(
    withStackOptions(secrets.command('set'))
      .description('set a secret to what standard input holds')
      .argument('<name>')
      .action(set),
    'printf %s "$TOKEN" | stagewire secrets set ACME_AUTHORIZATION --stack stagewire',
    'stagewire secrets set ACME_CA < ca.pem',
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

async function set(name: string, options: StackOptions): Promise<void> {
  checkName(name);
  if (process.stdin.isTTY) note('Type the value, then Enter and Ctrl-D.');
  // The line break that `echo` and editors add is no part of the value.
  const value = (await readInput('-', MAX_SECRET_BYTES)).replace(/\r?\n$/, '');
  if (!value) throw new UsageError('usage', `standard input is empty; pipe the value of ${name} into this command`);
  await withStack(options, async ({ secrets }) => {
    await secrets.write(new Map(await secrets.read()).set(name, value));
    await readBack(secrets, name, (values) => values.get(name) === value);
  });
  present(options, { name }, () => `${name} is set. The forwarder uses it within five minutes.`);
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
  await withStack(options, async ({ secrets }) => {
    const values = new Map(await secrets.read());
    if (!values.delete(name)) {
      throw new CommandError('not_found', `there is no secret ${name}; \`stagewire secrets list\` shows the names`);
    }
    await secrets.write(values);
  });
  present(options, { name }, () => `The stored value of ${name} is deleted.`);
}
