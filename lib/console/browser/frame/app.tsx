import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { sentenceOf } from '../api.ts';
import { Button } from '../ui/button.tsx';
import { Loading, Title } from '../ui/parts.tsx';
import { useAddress } from './address.ts';
import { Header } from './header.tsx';
import { CurrentPage } from './pages.tsx';
import { useSession } from './session.ts';
import { createShell, type Messages, MessagesContext, ShellContext } from './shell.ts';
import { SignIn } from './sign-in.tsx';

export function App(): VNode {
  const address = useAddress();
  const [alert, setAlert] = useState('');
  const [status, announce] = useState('');
  const messages = useMemo<Messages>(
    () => ({ alert: (error) => setAlert(error === undefined ? '' : sentenceOf(error)), announce }),
    [],
  );
  const { session, signIn, signOut } = useSession(address, messages.alert);
  useLayoutEffect(() => messages.alert(), [address]);

  const leave = (error?: unknown): void => {
    signOut();
    messages.alert(error);
  };
  const shell = session.state === 'signedIn' ? createShell(session.token, session.record, address, leave) : undefined;
  return (
    <MessagesContext.Provider value={messages}>
      <Header shell={shell} onSignOut={'token' in session ? () => leave() : undefined} />
      <main>
        <p id="alert" role="alert">
          {alert || undefined}
        </p>
        <p id="status" role="status" class="unseen">
          {status}
        </p>
        {session.state === 'checking' && <Loading />}
        {session.state === 'signedOut' && <SignIn signIn={signIn} />}
        {session.state === 'unchecked' && (
          <div class="card stack narrow">
            <Title>The token could not be checked</Title>
            <Button kind="primary" onPress={() => signIn(session.token)}>
              Try again
            </Button>
          </div>
        )}
        {shell && (
          <ShellContext.Provider value={shell}>
            <CurrentPage key={shell.token.id} />
          </ShellContext.Provider>
        )}
      </main>
    </MessagesContext.Provider>
  );
}
