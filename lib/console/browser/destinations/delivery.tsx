import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { TestReport } from '../../../delivery/testing.ts';
import { formatElapsed } from '../../../runs/words.ts';
import { useShell } from '../frame/shell.ts';
import { Button } from '../ui/button.tsx';
import { Card } from '../ui/parts.tsx';
import type { Controls } from './controls.ts';
import { HealthFacts } from './health.tsx';

export function Delivery({ name, destination, mayManage, post }: Controls): VNode {
  const { link, token } = useShell();
  const { provider, updatedAt, health } = destination;
  const [test, setTest] = useState<{ of?: string; report?: TestReport }>();
  async function sendTest(): Promise<void> {
    setTest({ of: updatedAt });
    try {
      setTest({ of: updatedAt, report: await post<TestReport>('test') });
    } catch (error) {
      setTest(undefined);
      throw error;
    }
  }
  const isPaused = health.state === 'paused';
  return (
    <Card title="Delivery">
      <HealthFacts destination={destination} />
      <a href={link(`/destinations/${name}/deliveries`)}>All deliveries</a>
      {mayManage && (
        <div class="actions">
          {provider !== 'pull' && (
            <Button id="test" kind="primary" onPress={sendTest}>
              Send a test
            </Button>
          )}
          {(health.pausedBy !== 'operator' || token.operator) && (
            <Button id="pause" onPress={() => post(isPaused ? 'resume' : 'pause')}>
              {isPaused ? 'Resume' : 'Pause'}
            </Button>
          )}
          {health.state === 'down' && <Button onPress={() => post('resume')}>Deliver now</Button>}
        </div>
      )}
      {/* A test says nothing about settings that came after it. */}
      <div id="test-report" role="status">
        {test && test.of === updatedAt && <Report report={test.report} />}
      </div>
    </Card>
  );
}

export function Report({ report }: { report?: TestReport }): VNode {
  if (!report)
    return (
      <p class="notice" data-state="running">
        Sending a test…
      </p>
    );
  const { outcome, status, error, video, durationMs } = report;
  return (
    <p class="notice" data-state={outcome}>
      <strong>{outcome === 'delivered' ? 'The test was delivered' : 'The test failed'}</strong>
      {error ? `: ${error}` : status && `: HTTP ${status}`}
      {` · ${formatElapsed(durationMs)}`}
      {video && ` · with ${video === 'sample' ? 'the sample clip' : 'its recording'}`}
    </p>
  );
}
