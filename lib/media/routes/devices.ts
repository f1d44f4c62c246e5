import { auditCall } from '../../api/audit.ts';
import { replacementIn, textIn } from '../../api/body.ts';
import { json } from '../../api/http.ts';
import { readListing } from '../../api/query.ts';
import type { Call, Handler } from '../../api/router.ts';
import { idIn, requireProject } from '../../api/tenancy.ts';
import { decodeCursor, encodeCursor } from '../../contract/cursors.ts';
import { InputError, Refusal } from '../../contract/errors.ts';
import { deviceSettingsSchema } from '../../contract/hand-off.ts';
import { quote } from '../../contract/text.ts';
import { assertOnly, validate } from '../../contract/validation.ts';

const BODY_BYTES = 131_072;

export const putDevice: Handler = async ({ devices }, call) => {
  const [tenant, deviceKey] = [requireProject(call), deviceKeyIn(call)];
  // The answer of a GET may be sent back as it is.
  const given = replacementIn(call.request, BODY_BYTES);
  const { deviceKey: _named, ...body } = given;
  if ((textIn(given, 'deviceKey') ?? deviceKey) !== deviceKey)
    throw new InputError('invalid_request', 'deviceKey differs from the path; leave it out');
  assertOnly(body, Object.keys(deviceSettingsSchema.shape));
  const device = { deviceKey, ...validate(deviceSettingsSchema, body, 'invalid_request') };
  const isNew = await devices.put(tenant, device);
  auditCall(call, { action: 'device.set', ...tenant, subject: deviceKey });
  return json(isNew ? 201 : 200, device);
};

export const getDevice: Handler = async ({ devices }, call) => {
  const device = await devices.get(requireProject(call), deviceKeyIn(call));
  if (!device) throw notFound(call);
  return json(200, device);
};

export const deleteDevice: Handler = async ({ devices }, call) => {
  const [tenant, deviceKey] = [requireProject(call), deviceKeyIn(call)];
  if (!(await devices.remove(tenant, deviceKey))) throw notFound(call);
  auditCall(call, { action: 'device.deleted', ...tenant, subject: deviceKey });
  return { status: 204, body: '' };
};

export const listDevices: Handler = async (runtime, call) => {
  const { limit, cursor } = readListing(call.request, []).page;
  const after = cursor && decodeCursor(cursor, /^.{1,256}$/s);
  const { devices, more } = await runtime.devices.list(requireProject(call), { limit, after });
  return json(200, { devices, nextCursor: more ? encodeCursor(devices.at(-1)?.deviceKey ?? '') : null });
};

function deviceKeyIn({ parameters }: Call): string {
  return idIn(parameters.deviceKey, "a device's key");
}

function notFound(call: Call): Refusal {
  return new Refusal('device_not_found', `the project has stored no device ${quote(deviceKeyIn(call))}`);
}
