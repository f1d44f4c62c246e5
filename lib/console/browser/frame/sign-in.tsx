import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../hooks/action.ts';
import { Title } from '../ui/parts.tsx';

export function SignIn({ signIn }: { signIn(token: string): Promise<void> }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const { run, busy } = useAction();
  useLayoutEffect(() => input.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    run(() => signIn(input.current?.value ?? ''));
  };
  return (
    <form class="card stack narrow" onSubmit={submit}>
      <Title>Sign in</Title>
      <p class="muted">The console shows what your token allows. The token is kept until this tab closes.</p>
      <label>
        Token
        <input ref={input} type="password" required autocomplete="off" />
      </label>
      <button type="submit" class="primary" aria-busy={busy}>
        Sign in
      </button>
      <p class="muted">Ask whoever runs this service for a token. If that is you:</p>
      <pre>
        <code>
          npx stagewire token create <span class="unbroken">--operator</span>
        </code>
      </pre>
    </form>
  );
}
