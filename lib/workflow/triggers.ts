import { hash } from '../contract/identities.ts';
import { type JsonObject, member } from '../contract/json.ts';
import { quote } from '../contract/text.ts';
import { evaluateCondition } from './conditions.ts';
import type { ScheduleDay, Trigger, Verdict, Workflow } from './definition.ts';
import { combine } from './verdicts.ts';

/** Whether an automatic hand-off opens a run of this workflow. */
export function evaluateTriggers(workflow: Workflow, facts: JsonObject, recordingTimestamp: number): Verdict {
  if (!workflow.enabled) return { holds: false, reason: 'the workflow is disabled' };
  const verdicts = workflow.triggers.map((trigger, index) => {
    const { holds, reason } = evaluateTrigger(trigger, facts, recordingTimestamp);
    return { holds, reason: workflow.triggers.length > 1 ? `trigger ${index + 1}: ${reason}` : reason };
  });
  return combine('any', verdicts);
}

export function evaluateTrigger(trigger: Trigger, facts: JsonObject, recordingTimestamp: number): Verdict {
  if (trigger.type === 'manual') return { holds: false, reason: 'it allows only a manual launch' };
  const { devices = [], siteIds = [], groupIds = [], seen, weeklySchedule = [], sample } = trigger;
  const { conditions = [], conditionMode = 'all' } = trigger;
  const verdicts: Verdict[] = [];
  if (devices.length > 0) verdicts.push(evaluateDevice(devices, member(facts.device, 'deviceKey')));
  if (siteIds.length > 0) verdicts.push(evaluateMembership('site', siteIds, facts.device));
  if (groupIds.length > 0) verdicts.push(evaluateMembership('group', groupIds, facts.device));
  if (seen) verdicts.push(evaluateCondition(seen, facts));
  if (conditions.length > 0) verdicts.push(evaluateCondition({ op: conditionMode, conditions }, facts));
  if (weeklySchedule.length > 0) verdicts.push(evaluateSchedule(weeklySchedule, recordingTimestamp));
  if (sample !== undefined) verdicts.push(evaluateSample(sample, String(facts.key)));
  return verdicts.length === 0 ? { holds: true, reason: 'it takes every hand-off' } : combine('all', verdicts);
}

function evaluateMembership(kind: 'site' | 'group', wanted: readonly string[], device: unknown): Verdict {
  const found = member(device, `${kind}Ids`);
  const own = Array.isArray(found) ? found.map(String) : [];
  const [shared] = new Set(wanted).intersection(new Set(own));
  if (shared !== undefined) return { holds: true, reason: `${kind} ${quote(shared)} is among the trigger's ${kind}s` };
  const shown = own.slice(0, 6).map(quote).join(', ') || 'none';
  return { holds: false, reason: `the device is in none of the trigger's ${kind}s (found ${shown})` };
}

function evaluateDevice(devices: readonly { key: string }[], deviceKey: unknown): Verdict {
  if (typeof deviceKey !== 'string') return { holds: false, reason: 'the hand-off has no device.deviceKey' };
  const holds = devices.some(({ key }) => key === deviceKey);
  return { holds, reason: `device ${quote(deviceKey)} is ${holds ? '' : 'not '}among the trigger's devices` };
}

/** By the key alone, so that a smaller sample is part of a larger one, in every workflow. */
function evaluateSample(share: number, key: string): Verdict {
  const holds = Number.parseInt(hash('sample', key).slice(0, 12), 16) / 2 ** 48 < share;
  return {
    holds,
    reason: `the recording is ${holds ? '' : 'not '}in the sample of ${Number((share * 100).toPrecision(12))}%`,
  };
}

function evaluateSchedule(schedule: readonly ScheduleDay[], timestamp: number): Verdict {
  const open = schedule.find(({ day, enabled, timezone, segments }) => {
    const clock = wallClock(timestamp, timezone);
    return (
      enabled && day === clock.day && segments.some(({ start, end }) => start <= clock.second && clock.second < end)
    );
  });
  const timezone = (open ?? schedule[0])?.timezone ?? 'UTC';
  const when = `${wallClock(timestamp, timezone).label} in ${timezone}`;
  return { holds: open !== undefined, reason: `${when} is ${open ? 'inside' : 'outside'} the weekly schedule` };
}

const DAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];
const formats = new Map<string, Intl.DateTimeFormat>();

function wallClock(timestamp: number, timeZone: string): { day: number; second: number; label: string } {
  const format =
    formats.get(timeZone.toLowerCase()) ??
    new Intl.DateTimeFormat('en-US', {
      timeZone,
      weekday: 'long',
      hour: '2-digit',
      minute: '2-digit',
      second: '2-digit',
      hourCycle: 'h23',
    });
  formats.set(timeZone.toLowerCase(), format);
  const parts = Object.fromEntries(format.formatToParts(timestamp * 1000).map(({ type, value }) => [type, value]));
  const { weekday = '', hour, minute, second } = parts;
  return {
    day: DAYS.indexOf(weekday),
    second: Number(hour) * 3600 + Number(minute) * 60 + Number(second),
    label: `${weekday} ${hour}:${minute}:${second}`,
  };
}
