import { useLayoutEffect, useState } from 'preact/hooks';

/** What the URL's fragment names: `#/runs/<id>`, or `#/?state=failed`. */
export interface Address {
  readonly hash: string;
  readonly path: string;
  readonly query: URLSearchParams;
  /** The token of a sign-in link. It is no longer in the URL. */
  readonly token?: string;
}

/** A sign-in link is `#token=…`, or any address with `token` in its query. */
function takeAddress(): Address {
  const [, path = '', search = ''] = /^#?(\/[^?]*)?\??(.*)$/s.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  const token = query.get('token') ?? undefined;
  if (token !== undefined) {
    query.delete('token');
    history.replaceState(null, '', `#${path || '/'}${query.size > 0 ? `?${query}` : ''}`);
  }
  return { hash: location.hash || '#/', path: path || '/', query, token };
}

const scrolled = new Map<string, number>();

/** How far down the user was on leaving an address. */
export function scrollAt({ hash }: Address): number {
  return scrolled.get(hash) ?? 0;
}

export function useAddress(): Address {
  const [address, setAddress] = useState(takeAddress);
  useLayoutEffect(() => {
    const follow = (): void => {
      scrolled.set(address.hash, scrollY);
      setAddress(takeAddress());
    };
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, [address]);
  return address;
}
