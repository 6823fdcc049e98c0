// Generates workflows whose steps fail for a while, and retries each instance until it completes.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { versions } from '../src/durable/index.js';
import { openTestApp } from '../src/testing/index.js';
import { propertySettings } from './settings.js';

const HOUR = 3_600_000;

const name = fc.constantFrom('a', 'b');
const work = { failures: fc.constantFrom(0, 0, 0, 1, 2), delayMs: fc.nat(3) };
const node = (type: string, fields = {}) => fc.record({ type: fc.constant(type), name, ...fields });

function body(depth: number): fc.Arbitrary<object> {
  const leaf = fc.oneof(
    { weight: 5, arbitrary: node('step', work) },
    node('map', { of: fc.array(fc.record(work), { minLength: 1, maxLength: 4 }) }),
    node('sleep', { ms: fc.nat(3) }),
    node('memo'),
  );
  if (depth === 0) return leaf;
  const of = fc.array(body(depth - 1), { minLength: 2, maxLength: 3 });
  const groups = ['sequence', 'all', 'race', 'apologise', 'child'].map((type) => node(type, { of }));
  return fc.oneof({ weight: 2, arbitrary: leaf }, ...groups);
}

/** Each step returns its own place in the program, so one that is given another's result shows. */
async function interpret(node, path: string, wf): Promise<void> {
  const branch = (inner, index) => interpret(inner, `${path}.${index}`, wf);
  const inSequence = async () => {
    for (const [index, inner] of node.of.entries()) await branch(inner, index);
  };
  const check = (got, wanted) => void expect(got, 'a result belongs to its step').toEqual(wanted);
  switch (node.type) {
    case 'step':
      return check(await wf.step(node.name, 'work', { ...node, path }, { delayMs: node.delayMs }), path);
    case 'map': {
      const inputs = node.of.map((element, index) => ({ ...element, path: `${path}[${index}]` }));
      const paths = inputs.map((input) => input.path);
      return check(await wf.map(node.name, 'work', inputs, { concurrency: 2 }), paths);
    }
    case 'sleep':
      return wf.sleep(node.name, node.ms);
    case 'memo':
      return check(await wf.memo(node.name, () => path), path);
    case 'all':
      return void (await Promise.all(node.of.map(branch)));
    case 'race': {
      const branches = node.of.map(branch);
      await Promise.race(branches);
      return void (await Promise.all(branches));
    }
    case 'apologise':
      return inSequence().catch(async (cause) => {
        await wf.step(`apologise ${path}`, 'work', { path: `${path} apology`, failures: 0 });
        throw new Error('Sorry.', { cause });
      });
    case 'child':
      return wf.child(node.name, 'program', { body: { ...node, type: 'sequence' }, path });
    default:
      return inSequence();
  }
}

it('completes after retries, never parks, and repeats no step that succeeded under its key', async () => {
  let attempts = new Map<string, number>();
  let succeeded: string[] = [];
  function work({ path, failures }, { key }) {
    attempts.set(path, (attempts.get(path) ?? 0) + 1);
    if (attempts.get(path) <= failures) throw new Error('Not yet.');
    succeeded.push(`${path} in ${key.split('/')[0]}`);
    return path;
  }
  const program = ({ body, path }, wf) => interpret(body, path, wf);
  const workflows = { program: versions({ 1: program }), plain: program };
  await using app = await openTestApp({ tasks: { work }, workflows });
  let retries = 0;
  const property = fc.asyncProperty(body(3), fc.constantFrom('program', 'plain'), async (body, workflow) => {
    [attempts, succeeded] = [new Map(), []];
    const { id } = await app.start(workflow, { body, path: 'root' });
    const failures = JSON.stringify(body).match(/"failures":[12]/g)?.length ?? 0;
    for (let left = 2 * failures; left >= 0; left--) {
      await app.advance(HOUR);
      const { state, error } = await app.status(id);
      if (state === 'completed') break;
      expect(`${state}: ${error?.message}`).toMatch(/^failed: (Not yet|Sorry)\.$/);
      expect([left > 0, await app.retry(id)]).toEqual([true, true]);
      retries++;
    }
    expect(succeeded).toEqual([...new Set(succeeded)]);
  });
  await fc.assert(property, propertySettings(25));
  expect(retries).toBeGreaterThan(0);
}, 0);
