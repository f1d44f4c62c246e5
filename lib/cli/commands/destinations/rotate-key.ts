import type { Command } from 'commander';
import { printable } from '../../../contract/text.ts';
import { rotateDestinationKey } from '../../../operator/rotate-key.ts';
import { noteInLog } from '../../audit.ts';
import { withStack } from '../../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../../options.ts';
import { EXIT, note, plural, present, startProgress } from '../../output.ts';
import { terminal } from '../../terminal.ts';

export function addRotateKey(destinations: Command): void {
  withExamples(
    withStackOptions(destinations.command('rotate-key'))
      .description('re-encrypt every stored destination under a new key; safe beside traffic, and to interrupt')
      .action(rotateKey),
    'stagewire destinations rotate-key --stack stagewire',
  );
}

async function rotateKey(options: StackOptions): Promise<void> {
  const { keyId, reencrypted, ...rest } = await withStack(options, async (stack) => {
    using progress = startProgress();
    const rotation = await rotateDestinationKey(stack, {
      settleMs: stack.live ? undefined : 0,
      onProgress: (sofar) => progress.update(`Re-encrypted ${plural(sofar, 'destination')}…`),
    });
    await noteInLog(stack, { action: 'destination.keyRotated', subject: rotation.keyId });
    return rotation;
  });
  const unreadable = rest.unreadable.map(({ tenant, name }) => ({ ...tenant, operation: name }));
  present(
    options,
    { keyId, reencrypted, unreadable },
    () => `Re-encrypted ${plural(reencrypted, 'destination')} under ${keyId}.`,
  );
  for (const each of unreadable) note(`${printable(Object.values(each).join('/'))} does not decrypt; set it again.`);
  if (unreadable.length > 0) terminal().exitCode = EXIT.failed;
}
