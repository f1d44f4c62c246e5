import type { Command } from 'commander';
import { addDestinations } from './destinations/destinations.ts';
import { addDlq } from './dlq.ts';
import { addMigrate } from './migrate.ts';
import { addSecrets } from './secrets.ts';
import { addTenants } from './tenants.ts';
import { addToken } from './token.ts';

export const OPERATOR_COMMANDS: readonly ((program: Command) => void)[] = [
  addToken,
  addDestinations,
  addTenants,
  addSecrets,
  addDlq,
  addMigrate,
];
