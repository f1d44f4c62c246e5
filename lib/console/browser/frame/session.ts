import { useLayoutEffect, useState } from 'preact/hooks';
import type { TokenView } from '../../../tenants/token-view.ts';
import { callApi, endsSession } from '../api.ts';
import type { Address } from './address.ts';

/** The token lives as long as the tab. */
const STORAGE_KEY = 'stagewire-token';

export type Session =
  | { readonly state: 'signedOut' | 'checking' }
  /** The API could not say whether the token is good, so it is kept. */
  | { readonly state: 'unchecked'; readonly token: string }
  | { readonly state: 'signedIn'; readonly token: string; readonly record: TokenView };

export interface SessionControl {
  readonly session: Session;
  signIn(pasted: string): Promise<void>;
  signOut(): void;
}

export function useSession(address: Address, report: (error: unknown) => void): SessionControl {
  const [session, setSession] = useState<Session>({ state: 'checking' });

  function signOut(): void {
    sessionStorage.removeItem(STORAGE_KEY);
    setSession({ state: 'signedOut' });
  }

  async function signIn(pasted: string): Promise<void> {
    const token = pasted.replace(/^\s*bearer\s/i, '').replace(/\s/g, '');
    if (!/^[\w.-]+$/.test(token)) {
      signOut();
      throw new Error('that is not a token; paste it whole, without quotes');
    }
    sessionStorage.setItem(STORAGE_KEY, token);
    const isCurrent = (): boolean => sessionStorage.getItem(STORAGE_KEY) === token;
    try {
      const record = await callApi<TokenView>(token, 'tokens/self');
      if (isCurrent()) setSession({ state: 'signedIn', token, record });
    } catch (error) {
      if (!isCurrent()) return;
      if (endsSession(error)) signOut();
      else setSession({ state: 'unchecked', token });
      throw error;
    }
  }

  useLayoutEffect(() => {
    const linked = address.token;
    if (linked === undefined && session.state !== 'checking') return;
    const token = linked ?? sessionStorage.getItem(STORAGE_KEY);
    if (token === null) return signOut();
    setSession({ state: 'checking' });
    signIn(token).catch(report);
  }, [address]);

  return { session, signIn, signOut };
}
