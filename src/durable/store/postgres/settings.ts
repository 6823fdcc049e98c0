// Checks the arguments of `postgres()`, and fills in their defaults.
import { URL } from 'node:url';
import { SkuaError } from '../../../api/errors.js';

/** Options of `postgres()`. */
export interface PostgresOptions {
  /**
   * The schema for skua's tables; pg-boss's go in the same name with `_boss` appended. Programs with different schemas
   * share nothing. Lower-case letters, digits and `_`, at most 40. Default: `'skua'`.
   */
  schema?: string;
  /**
   * How long a process may be silent before its work goes to the others: 10 seconds to 1 hour, rounded up to a second.
   * It applies to the work that this process submits. Default: 30,000.
   */
  leaseMs?: number;
  /** The most connections that this process opens, from 4 to 100. Default: 8. */
  maxConnections?: number;
}

export interface Settings extends Required<PostgresOptions> {
  connectionString: string;
  bossSchema: string;
}

/** pg-boss allows no shorter heartbeat. */
export const MIN_LEASE_MS = 10_000;
const MAX_LEASE_MS = 3_600_000;
const OPTION_NAMES = ['schema', 'leaseMs', 'maxConnections'];
const SCHEMA_NAME = /^(?!pg_)[a-z_][a-z0-9_]{0,39}$/;
const MAX_ADDRESS_LENGTH = 16_384;
const EXAMPLE = 'postgres://user:password@host:5432/database';

export function resolveSettings(connectionString: unknown, options: PostgresOptions = {}): Settings {
  if (typeof options !== 'object' || options === null) throw invalid('options must be an object');
  const unknown = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
  if (unknown !== undefined) throw invalid(`unknown option "${unknown}"; the options are ${OPTION_NAMES.join(', ')}`);

  const { schema = 'skua', leaseMs = 30_000, maxConnections = 8 } = options;
  if (typeof schema !== 'string' || !SCHEMA_NAME.test(schema)) {
    throw invalid('schema must be 1 to 40 lower-case letters, digits or "_", and not start with a digit or "pg_"');
  }
  return {
    connectionString: checkAddress(connectionString),
    schema,
    bossSchema: `${schema}_boss`,
    leaseMs: wholeNumber('leaseMs', leaseMs, MIN_LEASE_MS, MAX_LEASE_MS),
    maxConnections: wholeNumber('maxConnections', maxConnections, 4, 100),
  };
}

/** No message here quotes the string: where it is malformed, any part of it may be the password. */
function checkAddress(given: unknown): string {
  // An environment file often leaves quotes or a line ending on its values.
  const address = typeof given === 'string' ? given.trim().replace(/^(['"])(.*)\1$/, '$2') : '';
  if (address === '') throw invalid(`the connection string is missing; expected one like ${EXAMPLE}`);
  if (address.length > MAX_ADDRESS_LENGTH) {
    throw invalid(`the connection string is longer than ${MAX_ADDRESS_LENGTH} characters`);
  }

  const afterHost = /^postgres(?:ql)?:\/\/[^/?#]*(.*)$/is.exec(address)?.[1];
  if (afterHost === undefined) throw invalid(`the connection string must be a URL like ${EXAMPLE}`);
  // A "/", "?" or "#" in a password ends the host early. The driver would take pieces of the password for the port and
  // the database, and quote them in its errors. Only a parameter's value can rightly hold an "@" this late.
  const strayAt = afterHost.replace(/([?&][a-z_]+=)[^&#]*/g, '$1').includes('@');
  // `postgres://user@/database?host=/run/postgresql` names a socket, and is no URL without some host.
  if (strayAt || !URL.canParse(address.replace('@/', '@host/'))) {
    throw invalid(
      `the connection string is not a URL like ${EXAMPLE}; write "/", "?" and "#" in a password as %2F, %3F and %23`,
    );
  }
  return address;
}

function wholeNumber(name: string, value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw invalid(`${name} must be a whole number from ${min} to ${max}`);
}

function invalid(problem: string): SkuaError {
  return new SkuaError('SKUA_INVALID_OPTION', `postgres(): ${problem}`);
}
