import { parseNative, stringifyNative } from '../../../sdk/native-json.ts';

// A condition's value, as someone types it: `car`, `0.9`, `true`, `"007"`, or `car, bus` for a list.

function readOne(text: string): unknown {
  try {
    return parseNative(text);
  } catch {
    return text.trim();
  }
}

function showOne(value: unknown): string {
  return typeof value === 'string' && value && readOne(value) === value ? value : stringifyNative(value);
}

export function readOperand(op: string, text: string): unknown {
  if (op === 'exists' || text.trim() === '') return undefined;
  if (op === 'matches') return text;
  if (/^[gl]te?$/.test(op) && /^\s*-?\d*[.,]?\d+\s*$/.test(text) && !/[1-9],\d{3}\b/.test(text) && /[.,]/.test(text)) {
    return Number(text.replace(',', '.'));
  }
  if (op !== 'in' || text.trim().startsWith('[')) return readOne(text);
  return text
    .split(',')
    .filter((part) => part.trim())
    .map(readOne);
}

export function showOperand(op: string, value: unknown): string {
  if (value === undefined) return '';
  if (op === 'matches') return String(value);
  const parts = op === 'in' && Array.isArray(value) ? value.map(showOne) : [];
  return parts.length > 0 && !parts.some((part) => /[,[]/.test(part)) ? parts.join(', ') : showOne(value);
}
