import { bindingFor, isSelfService } from '../config/bindings.ts';
import type { RuntimeConfig } from '../config/config.ts';
import { Refusal } from '../contract/errors.ts';
import { quote } from '../contract/text.ts';
import type { Run } from '../workflow/run.ts';
import type { TokenRecord } from './token-store.ts';

// Which of its tenant's stages and recordings a token reaches.

export function allowsOperation({ operations }: TokenRecord, operation: string): boolean {
  return operations?.includes(operation) ?? true;
}

/** A run also has the operator's stages and other vendors', which are none of the tenant's business to hand out. */
export function reaches(config: RuntimeConfig, token: TokenRecord, run: Run, operation: string): boolean {
  if (!allowsOperation(token, operation)) return false;
  const binding = bindingFor(config, run, operation);
  return !token.byTenant || (binding !== undefined && isSelfService(binding));
}

export function assertReaches(config: RuntimeConfig, token: TokenRecord, run: Run, operation: string): void {
  if (!reaches(config, token, run, operation)) throw outOfReach(token, operation);
}

export function outOfReach(token: TokenRecord, operation: string): Refusal {
  const cause = allowsOperation(token, operation)
    ? `a token that a tenant issued reaches only that tenant's own destinations, and ${quote(operation)} goes elsewhere`
    : `the token is for ${token.operations?.join(', ')}, and not for ${quote(operation)}`;
  return new Refusal('operation_not_allowed', `${cause}; ask the operator for one that reaches it`);
}

/** A prefix that ends in a letter or a digit is a whole folder, so that `acme` does not reach into `acme2/`. */
export function effectivePrefix(keyPrefix: string): string {
  return /[\p{L}\p{M}\p{N}]$/u.test(keyPrefix) ? `${keyPrefix}/` : keyPrefix;
}
