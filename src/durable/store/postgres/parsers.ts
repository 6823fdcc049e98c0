// Turns the text of PostgreSQL's values into JavaScript's. The store has these parsers of its own because the driver's
// are shared by the whole process, and an application may replace any of them.
import type { CustomTypesConfig } from 'pg';

type Parser = (text: string) => unknown;

const BOOL = 16;
const BYTEA = 17;
/** int8, int2, int4, oid, float4, float8 and numeric. */
const NUMBERS = [20, 21, 23, 26, 700, 701, 1700];
/** json and jsonb. */
const DOCUMENTS = [114, 3802];
const UUID_ARRAY = 2951;

/** Other arrays are left as text, so the store's own queries ask for them as JSON. */
const PARSERS = new Map<number, Parser>([
  [BOOL, (text) => text === 't'],
  [BYTEA, (text) => Buffer.from(text.slice(2), 'hex')],
  [UUID_ARRAY, (text) => (text === '{}' ? [] : text.slice(1, -1).split(','))],
  ...NUMBERS.map((oid): [number, Parser] => [oid, Number]),
  ...DOCUMENTS.map((oid): [number, Parser] => [oid, JSON.parse]),
]);

export const TYPES = { getTypeParser: (oid: number) => PARSERS.get(oid) ?? String } as CustomTypesConfig;
