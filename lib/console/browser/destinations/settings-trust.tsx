import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Trust } from '../../../destinations/core/trust.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { Loaded } from '../ui/loaded.tsx';

/** What a tenant pastes into its role, before it can name that role here. */
export function TrustPolicy(): VNode {
  const listing = useResource<{ trust: Trust }>('', ({ get }) => get('destinations'));
  return (
    <Loaded from={listing} what="The trust policy">
      {({ trust }) => <Policy {...trust} />}
    </Loaded>
  );
}

function Policy({ trustPolicy }: Trust): VNode {
  const [isCopied, setCopied] = useState(false);
  const text = JSON.stringify(trustPolicy, null, 2);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text);
    setCopied(true);
  }
  return (
    <section class="stack" aria-label="Trust policy">
      <p>
        In your AWS account, create a role with this trust policy, and allow it <code>sqs:SendMessage</code> on the
        queue. A role that can be assumed without this external id is refused.
      </p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it can scroll, so a keyboard must reach it */}
      <pre tabIndex={0}>{text}</pre>
      <div class="actions">
        <Button onPress={copy}>Copy the trust policy</Button>
        <span role="status">{isCopied && 'Copied.'}</span>
      </div>
    </section>
  );
}
