/** The status of every `code` that a problem document can have. The codes are stable. */
export const PROBLEMS = {
  invalid_json: 400,
  invalid_encoding: 400,
  too_deep: 400,
  invalid_result: 400,
  invalid_channels: 400,
  invalid_block: 400,
  invalid_failure: 400,
  invalid_hand_off: 400,
  invalid_query: 400,
  unknown_workflow: 400,
  workflow_disabled: 400,
  no_manual_trigger: 400,
  token_missing: 401,
  token_invalid: 401,
  token_expired: 401,
  token_revoked: 401,
  insufficient_scope: 401,
  key_not_allowed: 403,
  signed_url_not_enabled: 403,
  run_not_found: 404,
  result_not_found: 404,
  route_not_found: 404,
  method_not_allowed: 405,
  stage_not_dispatched: 409,
  not_callback_stage: 409,
  result_conflict: 409,
  not_retryable: 409,
  run_ended: 409,
  stage_closed: 410,
  too_large: 413,
  idempotency_key_reused: 422,
  internal_error: 500,
  unavailable: 503,
} as const;

export type ProblemCode = keyof typeof PROBLEMS;

export function isProblemCode(code: string): code is ProblemCode {
  return code in PROBLEMS;
}
