/** Reads the dashboard's requests, and gives its errors their HTTP status. */
import type { IncomingMessage } from 'node:http';
import { SkuaError, type SkuaErrorCode } from '../../api/errors.js';
import { isRecord } from '../../options/checks.js';

const MAX_BODY_BYTES = 2 ** 20;

const STATUS_OF_CODE: Partial<Record<SkuaErrorCode, number>> = {
  SKUA_INVALID_OPTION: 400,
  SKUA_NOT_FOUND: 404,
  SKUA_COMPENSATED: 409,
  SKUA_TOO_LARGE: 413,
  SKUA_QUEUE_FULL: 503,
  SKUA_CLOSED: 503,
  SKUA_STORE_UNAVAILABLE: 503,
};

/** A request that is answered with this status and message. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function statusOf(error: unknown): number {
  if (error instanceof Refusal) return error.status;
  return (error instanceof SkuaError && STATUS_OF_CODE[error.code]) || 500;
}

/** The request's JSON object. No body is an empty one. */
export async function readBody(request: IncomingMessage): Promise<Record<string, unknown>> {
  const chunks: Buffer[] = [];
  let size = 0;
  // The request must outlive a refusal, or the refusal would not reach the sender.
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) break;
    chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) {
    request.resume();
    throw new Refusal(413, `A request may have at most ${MAX_BODY_BYTES} bytes.`);
  }
  let body: unknown;
  try {
    body = size === 0 ? {} : JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new Refusal(400, 'The request is not JSON.');
  }
  if (!isRecord(body)) throw new Refusal(400, 'The request must be a JSON object.');
  return body;
}
