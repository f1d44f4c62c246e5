import { executionIdOf } from '../../lib/contract/identities.ts';
import { messagesIn } from '../support/sent.ts';
import { checkEvents, checkEventsOfRun } from './event-checks.ts';
import { ENDINGS } from './world.ts';

// Holds what happened against the promises. Its evidence comes from outside the functions: the answers that
// workers got, the invocations and events that arrived, and the writes that the emulators carried out.

/** What a successful AWS call proves: `[kind, subject, value]`. No subject may ever have two values. */
export function evidenceOf({ caller, operation, input }, status) {
  if (status !== 200) return [];
  const dispatches = messagesIn({ operation, input }).filter(({ MessageGroupId }) => MessageGroupId.startsWith('wfx_'));
  // A handler queues its own next attempt in the same group.
  if (dispatches.length > 0 && caller.startsWith('Engine')) {
    return dispatches.map((sent) => ['dispatch', `message ${sent.MessageGroupId}`, sent.MessageDeduplicationId]);
  }
  const pk = (input.Item ?? input.Key)?.pk?.S;
  if (!['PutItem', 'UpdateItem'].includes(operation) || !pk.startsWith('run#')) return [];
  return Object.entries(input.Item ?? input.ExpressionAttributeValues)
    .filter(([name]) => /^(:_)?s\d+$/.test(name))
    .flatMap(([, { S }]) => {
      const { operation: stage, state, dispatch, by } = JSON.parse(S);
      const subject = `${pk} ${stage} round ${dispatch?.round}`;
      return [
        ...(dispatch ? [['dispatch', subject, dispatch.by]] : []),
        ...(by ? [['outcome', subject, `${state} by ${by}`]] : []),
      ];
    });
}

/** What the outside world did and saw. */
export function newLedger() {
  return {
    /** `{ runId, tenant }` of every hand-off that was acknowledged. */
    opened: [],
    /** `{ runId, operation, status, stamp }` of every answer to a result. `stamp` is a text that only this result has. */
    answers: [],
    /** `{ invocation, text }` of every delivery. */
    deliveries: [],
    /** Every event that arrived. */
    events: [],
    evidence: [],
  };
}

/** The broken promises, by kind, each as a sentence. */
export async function check(ledger, stores, endings = ENDINGS) {
  const found = { lost: [], doubled: [], hung: [] };
  for (const [subject, entries] of Map.groupBy(ledger.evidence, ([kind, subject]) => `${kind} of ${subject}`)) {
    const values = new Set(entries.map(([, , value]) => value));
    if (values.size > 1) found.doubled.push(`more than one ${subject}: ${[...values].join(', ')}`);
  }
  const answers = Map.groupBy(ledger.answers, ({ runId }) => runId);
  const deliveries = Map.groupBy(ledger.deliveries, ({ invocation }) => invocation.runId);
  const events = Map.groupBy(ledger.events, ({ subject }) => subject);
  checkEvents(found, ledger.events);
  for (const address of ledger.opened) {
    const { runId } = address;
    const run = await stores.runs.get(address);
    if (!run) {
      found.lost.push(`run ${runId} was never opened`);
      continue;
    }
    const states = String(run.stages.map(({ state }) => state));
    if (run.state === 'running' || run.stages.some(({ endedAt, routed }) => endedAt && !routed)) {
      found.hung.push(`run ${runId} is still open: ${states}`);
    } else if (
      run.state !== 'cancelled' &&
      !(run.state === 'completed' && endings[run.workflow.name].includes(states))
    ) {
      found.lost.push(`run ${runId} of ${run.workflow.name} is ${run.state}, with stages ${states}`);
    }
    if (stores.eventTypes.length > 0) checkEventsOfRun(found, run, events.get(runId) ?? []);
    for (const stage of run.stages) {
      const accepted = (answers.get(runId) ?? []).filter(
        ({ operation, status }) => operation === stage.operation && status < 300,
      );
      await checkStage(found, { run, stage, accepted, deliveries: deliveries.get(runId) ?? [] }, stores);
    }
  }
  return found;
}

async function checkStage(found, { run, stage, accepted, deliveries }, { documents, media }) {
  const name = `${stage.operation} of run ${run.runId}`;
  const own = deliveries.filter(({ invocation }) => invocation.stage.operation === stage.operation);
  if (own.some(({ invocation }) => invocation.executionId !== executionIdOf(run, stage.operation))) {
    found.doubled.push(`${name} was delivered under another executionId`);
  }
  if (stage.dispatch?.round === 1 && new Set(own.map(({ text }) => text)).size > 1) {
    found.doubled.push(`${name} was delivered with different invocations`);
  }
  if (stage.state === 'resolved' && stage.dispatch.mode === 'delivered' && own.length === 0) {
    found.lost.push(`${name} counts as delivered, and never arrived`);
  }
  if (
    stage.operation === 'answered' &&
    stage.state === 'resolved' &&
    !(await documents.read(stage.result)).includes(`said ${run.runId}`)
  ) {
    found.lost.push(`${name} does not hold what its endpoint answered`);
  }
  if (accepted.filter(({ status }) => status === 202).length > 1) found.doubled.push(`${name} accepted two results`);

  const stored = stage.state === 'resolved' ? await documents.read(stage.result) : '';
  for (const stamp of new Set(accepted.map(({ stamp }) => stamp))) {
    if (!stored.includes(stamp)) found.lost.push(`${name} accepted ${stamp}, and does not hold it`);
    const passedOn = deliveries.flatMap(({ invocation }) => invocation.data?.results?.[stage.operation] ?? []);
    if (passedOn.some((result) => !JSON.stringify(result).includes(stamp))) {
      found.lost.push(`${name} accepted ${stamp}, and a later stage got something else`);
    }
    if (stage.blocks && run.state !== 'running') {
      const { entries } = await media.read(run.tenant, run.key);
      const texts = await Promise.all(entries.map(({ document }) => documents.read(document)));
      if (!texts.some((text) => text.includes(stamp))) found.lost.push(`the blocks of ${name} were never stored`);
    }
  }
}
