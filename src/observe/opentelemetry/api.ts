/** Loads the package `@opentelemetry/api` when it is first needed. */
import { createRequire } from 'node:module';
import { SkuaError } from '../../api/errors.js';

export type Api = typeof import('@opentelemetry/api');

/** It is an optional peer. Every copy of it shares one global state, so any copy will do. */
export function loadApi(): Api {
  try {
    return createRequire(import.meta.url)('@opentelemetry/api');
  } catch (cause) {
    throw new SkuaError(
      'SKUA_LOAD_FAILED',
      'Tracing needs the package @opentelemetry/api. Install it, or in a bundle pass it to instrument() as `api`.',
      { cause },
    );
  }
}
