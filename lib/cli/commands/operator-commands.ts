import type { Command } from 'commander';
import { addDestinations } from './destinations/destinations.ts';
import { addDlq } from './dlq.ts';
import { addSecrets } from './secrets.ts';
import { addToken } from './token.ts';

export const OPERATOR_COMMANDS: readonly ((program: Command) => void)[] = [
  addToken,
  addDestinations,
  addSecrets,
  addDlq,
];
